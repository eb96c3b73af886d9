#!/bin/sh
# Runs every test of a finished build, and ends with their count: test.sh BUILD [lit's flags]
set -u
build=$1
shift
results=$build/test-results.json
rm -f "$results"
"$build/bin/norm-lit" --output "$results" "$@" "$(dirname "$0")/../test"
status=$?
count() { grep -cE "\"code\": \"($1)\"" "$results"; }
echo "$(count 'PASS|XFAIL') passed, $(count 'FAIL|XPASS|UNRESOLVED|TIMEOUT') failed," \
  "$(count 'UNSUPPORTED|SKIPPED') skipped"
exit $status

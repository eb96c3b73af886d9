#!/bin/sh
# Runs every test of a finished build, and ends with their count: test.sh BUILD [lit's flags]
set -u
build=$1
shift
results=$build/test-results.json
rm -f "$results"
# The Python tests keep only one processor busy, so they run beside lit's.
"$(dirname "$0")/test-python.sh" "$build" >"$build/python-tests.log" 2>&1 &
python=$!
"$build/bin/norm-lit" --output "$results" "$@" "$(dirname "$0")/../test"
status=$?
wait "$python" || status=1
cat "$build/python-tests.log"
# pytest's report has one <testcase> a test, and one <failure>, <error> or <skipped> inside some.
report=$build/python-results.xml
countLit() { grep -cE "\"code\": \"($1)\"" "$results"; }
countPython() { grep -soE "<($1)[ >/]" "$report" | wc -l; }
failed=$(countPython 'failure|error')
skipped=$(countPython skipped)
echo "$(($(countLit 'UNSUPPORTED|SKIPPED') + skipped)) skipped"
echo "$(($(countLit 'PASS|XFAIL') + $(countPython testcase) - failed - skipped)) passed," \
  "$(($(countLit 'FAIL|XPASS|UNRESOLVED|TIMEOUT') + failed)) failed"
exit $status

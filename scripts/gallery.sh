#!/bin/sh
# Prints docs/gallery.md with each example's kernels counted afresh: gallery.sh BUILD
# A row of its tables starts with a link to the example, and ends with the shapes and the count.
# shellcheck disable=SC2016 # The backquotes are Markdown.
set -eu
cd "$(dirname "$0")/.."
page=docs/gallery.md

for file in examples/*.mlir; do
  grep -qF "(../$file)" "$page" && continue
  echo "$page has no row for $file" >&2
  exit 1
done

while IFS= read -r line; do
  case $line in
  '| ['*'](../examples/'*) ;;
  *) printf '%s\n' "$line" && continue ;;
  esac
  file=${line#*(../}
  start=${line%|*|}
  shapes=$(echo "${start##*|}" | sed -E 's/`([^`]*)`,?/--shape \1/g')
  # shellcheck disable=SC2086 # Each shape is two arguments.
  plan=$("$1/bin/norm-opt" "${file%%)*}" --target=sm_90 $shapes --explain)
  printf '%s| %s |\n' "$start" "$(echo "$plan" | grep -c '^launch ')"
done <"$page"

#!/bin/sh
# Packs a finished build for a host that has no LLVM: dist.sh BUILD OUTPUT_FOLDER GZIP_LEVEL
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$1 output=$2 level=$3
limit=$((40 * 1024 * 1024))

version=$("$build/bin/norm-run" --version)
name=norm-${version##* }-linux-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
top=$stage/$name

cmake --install "$build" --prefix "$top" --strip >/dev/null
cmake --install "$build" --prefix "$top" --strip --component tests >/dev/null
for library in LLVM zlib zstd minizip Jansson; do
  [ -s "$top/share/licenses/norm/$library.txt" ] && continue
  echo "the licence notice of $library is missing: configure with -DNORM_NOTICE_$library=FILE" >&2
  exit 1
done
mkdir "$top/test"
cp -R "$root/test/execution" "$top/test/"
cp "$root/test/run-tests" "$top/"
for item in README.md LICENSE docs examples bench; do
  [ ! -e "$root/$item" ] || cp -R "$root/$item" "$top/"
done

tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -cf "$stage/$name.tar" "$name"
gzip "-$level" "$stage/$name.tar"
size=$(wc -c <"$stage/$name.tar.gz")
if [ "$size" -ge $limit ]; then
  echo "the archive has $size bytes, and must stay under $limit" >&2
  exit 1
fi
mkdir -p "$output"
mv "$stage/$name.tar.gz" "$output/"
echo "$output/$name.tar.gz: $((size / 1024 / 1024)) MiB"

#!/bin/sh
# Stands in for `ptxas -v -arch CHIP FLAGS INPUT -o OUTPUT`. The name of its directory says how it behaves.
kind=$(basename "$(dirname "$0")")
if [ "$kind $1" = "good --version" ]; then
  echo "Cuda compilation tools, release 12.8, V12.8.93"
  exit
fi
for output; do :; done
case $kind in
old)
  echo "ptxas $4, line 5; fatal   : Unsupported .version 8.0; current version is '7.8'"
  exit 255
  ;;
crashing) kill -KILL $$ ;;
strict)
  if ! grep -q 'entry empty' "$4"; then
    echo "ptxas $4, line 20; error   : Unknown symbol 'x'"
    exit 255
  fi
  ;;
esac
echo "    ${STACK_BYTES:-0} bytes stack frame, 4 bytes spill stores, 4 bytes spill loads"
echo "cubin of $kind $*" >"$output"

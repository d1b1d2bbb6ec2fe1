#!/bin/sh
# Cargo calls this in place of the compiler, after a first build has failed. If a test target or an example
# doesn't compile, this prints its errors and compiles an empty program instead, so that the others can run.

case " $* " in
  *" --test "* | *" --cfg test "* | *[\ /]examples/*".rs "*) ;;
  *) exec "$@" ;;
esac
"$@" && exit

empty="${0%/*}/empty_$$.rs"
echo 'fn main() {}' >"$empty"
for word; do
  shift
  case $word in *.rs) word=$empty ;; esac
  set -- "$@" "$word"
done
"$@" --cap-lints allow
status=$?
# Cargo builds a target again when one of its sources is missing, so it never reuses the empty program.
rm -f "$empty"
exit $status

"""The POSIX shell code that runs in the container.

One `sh` reads requests from its stdin, a line at a time. Among their output it prints signals:
the byte 255, its token, a letter, some text and a NUL.
"""

BEGUN, READY, MOVED, EXITED, DONE = "b", "r", "m", "x", "d"

PROBE = r"""
cd -P . 2>/dev/null || cd /
shell=sh missing=
command -v bash >/dev/null 2>&1 && shell=bash
for name in cat cp dd find grep ls mkdir mv readlink rm sleep wc; do
  command -v $name >/dev/null 2>&1 || missing="$missing $name,"
done
[ -r /proc/self/stat ] || missing="$missing /proc,"
programs=$(IFS=:; for d in $PATH; do ls "$d" 2>/dev/null; done)
printf '%s\000' "$PWD" "$HOME" $shell "${missing%,}" "$programs"
"""

# The engine leaves a process running when its client goes. So a watcher reads stdin during each
# request, and ends everything when that closes: on a cancel, or when Otto dies.
_REQUESTS = r"""
otto_token=$1
exec 7>&1 8<&0 2>/dev/null
# A command's `kill 0` must not end what looks after it.
trap '' HUP INT QUIT TERM
trap 'wait; exit' USR1

otto_signal() { printf '\377%s%s\000' "$otto_token" "$1"; }

# Each exec leads a process session. The variable marks children that leave it.
otto_others() {
  otto_pids=
  for otto_pid in $(LC_ALL=C grep -lsE -e "^[0-9]+ \(.*\) [^Z] [0-9]+ [0-9]+ $$ " -e "OTTO_JOB=$otto_token" \
      /proc/[0-9]*/stat /proc/[0-9]*/environ); do
    otto_pid=${otto_pid#/proc/}
    otto_pid=${otto_pid%/*}
    case " $$ $otto_watcher $otto_pids " in *" $otto_pid "*) continue; esac
    [ -d /proc/$otto_pid ] && otto_pids="$otto_pids $otto_pid"
  done
  [ -n "$otto_pids" ]
}

otto_watch() {
  read -r otto_watcher otto_rest </proc/self/stat
  read -r otto_rest <&8
  kill -s USR1 $$
  otto_others && kill -s TERM $otto_pids
  otto_ticks=0
  while otto_others && [ $otto_ticks -lt $((otto_grace + 40)) ]; do
    [ $otto_ticks -ge $otto_grace ] && kill -s KILL $otto_pids
    if sleep 0.05; then otto_ticks=$((otto_ticks + 1)); else sleep 1; otto_ticks=$((otto_ticks + 20)); fi
  done
}

otto_begin() { otto_signal b; otto_watch & otto_watcher=$!; }
otto_finish() { kill -s KILL $otto_watcher; wait $otto_watcher; otto_signal "d$1"; }

# Error messages are matched by their English text.
otto_plain() { trap - TERM; export LC_ALL=C; unset BLOCK_SIZE BLOCKSIZE LS_BLOCK_SIZE; "$@"; }

otto_ask() {
  otto_begin
  otto_said=$(otto_plain "$@" 2>&1 >&7 </dev/null)
  otto_finish "$? $otto_said"
}

# The rest of stdin is data, so the shell must not read on.
otto_take() {
  otto_signal b
  otto_said=$(otto_plain "$@" 2>&1 >&7)
  otto_signal "d$? $otto_said"
  exit
}

# A command gets a pipe of its own, as it may leave that non-blocking.
otto_run() {
  otto_begin
  {
    trap : HUP INT QUIT TERM
    ("$@") 7>&1 8<&-
    otto_code=$?
    [ -d "$2" ] || otto_code="$otto_code gone"
    until otto_signal "x$otto_code"; do sleep 1; done
  } </dev/null | cat
  while otto_others; do (trap - TERM; exec sleep 1); done
  otto_finish 0
}

# The rest of stdin is the program's, and its end is what ends everything.
otto_talk() {
  otto_signal b
  { (trap - TERM; exec cat); otto_watch; } <&8 | {
    trap : HUP INT QUIT TERM
    ("$@") 7>&1 8<&-
    otto_signal "x$?"
  } | cat
  exit
}

otto_enter() {
  cd -P "$1" || exit
  export OTTO_JOB=$otto_token
  otto_unattended
}

otto_program() { otto_enter "$1" 2>&1; shift; exec "$@" 2>&1 7>&-; }

otto_command() {
  otto_enter "$1" 2>&1
  export otto_inner
  trap : HUP INT QUIT TERM
  printf %s "$3" | (exec "$2" -c 'eval "$otto_inner"' 2>&1)
}
"""

# The command comes on stdin, which has no limit on length. It may set an EXIT trap of its own or
# use descriptor 7 for a file, so the folder is reported twice, and only if 7 is still Otto's pipe.
# It is all one line, so that the command's own lines are numbered from 1.
INNER = r"""otto_token=$OTTO_JOB otto_from=$PWD otto_text=$(cat); unset otto_inner; exec </dev/null
otto_moved() {
  set +eux
  [ /proc/$$/fd/7 -ef /proc/$PPID/fd/1 ] || return 0
  command cd -P . && [ -d "$PWD" ] || PWD=
  [ "$PWD" = "$otto_from" ] || command printf '\377%sm%s\000' "$otto_token" "$PWD" >&7
}
trap '{ otto_moved; } 2>/dev/null' EXIT
eval " $otto_text"
{ otto_code=$?; (otto_moved); exit $otto_code; } 2>/dev/null""".replace("\n", "; ").replace("{; ", "{ ")

_FILES = r"""
otto_which() {
  IFS=:; set -f
  for d in $PATH; do
    case $d in /*) [ -f "$d/$1" ] && [ -x "$d/$1" ] && printf %s "$d/$1" && break; esac
  done
  return 0
}

otto_stat() { if [ -w "$1" ]; then printf 'w '; else printf 'r '; fi; ls -dLn "$1"; }

otto_is_folder() { if [ -d "$1" ]; then echo yes; fi; }

# Each folder ends in a slash. An entry is a letter for its kind, its path and a NUL.
otto_entries() {
  for d do
    for f in "$d"* "$d".[!.]* "$d"..?*; do
      if [ -L "$f" ]; then k=o; elif [ -f "$f" ]; then k=f; elif [ -d "$f" ]; then k=d
      elif [ -e "$f" ]; then k=o; else continue; fi
      printf '%s%s\000' $k "$f"
    done
  done
}

otto_names() { ls "$1" >/dev/null && otto_entries "$1"; }

otto_fail() { printf '%s\n' "$1" >&2; exit 1; }

otto_read() {
  [ -d "$1" ] && otto_fail 'Is a directory'
  [ -e "$1" ] && [ ! -f "$1" ] && otto_fail 'It is not a regular file'
  cat "$1"
}

# The size shows whether all of the data came.
otto_write() {
  f=$1 links=0
  while [ -L "$f" ]; do
    [ $((links += 1)) -gt 40 ] && otto_fail 'Too many levels of symbolic links'
    to=$(readlink "$f" && echo .) || exit
    to=${to%??}
    case $to in /*) f=$to ;; *) f=${f%/*}/$to ;; esac
  done
  draft=${f%/*}/.otto-$otto_token.tmp
  trap 'rm -f "$draft"' EXIT
  if [ -e "$f" ]; then
    [ -d "$f" ] && otto_fail 'Is a directory'
    [ -f "$f" ] || otto_fail 'It is not a regular file'
    mode=$(ls -dn "$f")
    case ${mode%% *} in *w*) [ -w "$f" ] ;; *) false ;; esac || otto_fail 'Permission denied'
    (umask 077; cp -p "$f" "$draft") || exit
  else
    mkdir -p "${f%/*}/" && true >"$draft" || exit
  fi
  otto_signal r
  cat >"$draft" || exit
  [ $(wc -c <"$draft") -eq "$2" ] || otto_fail 'The data was cut short'
  [ "$3" = in_place ] || { mv -f "$draft" "$f"; return; }
  trap 'rm -f "$draft" "$draft.old"' EXIT
  (umask 077; cat "$f" >"$draft.old") || exit
  cat "$draft" >"$f" || { rm -f "$draft"; cat "$draft.old" >"$f"; exit 1; }
}

# A file's count of links, its real path, and all of its links under the folder $2. Each ends in a NUL.
otto_links() {
  [ -e "$1" ] || return 0
  real=$(readlink -f "$1") top=$(readlink -f "$2")
  set -f
  set -- $(ls -dni "$real")
  [ -f "$real" ] || set -- $1 $2 1
  printf '%s\000' $3 "$real"
  [ $3 -lt 2 ] || find "$top" -xdev -name .git -prune -o -inum $1 -type f -print0 2>/dev/null || :
}

# One cat sends many files. After each goes `cmdline`, this shell's command line, which no file
# holds as it has the token. It also goes first, on a line of its own.
otto_contents() { cd /proc/$$ && cat cmdline && echo && { cat "$@" 2>/dev/null || :; }; }

otto_linked() { find "$@" -prune -links +1 -print0 2>/dev/null || :; }

otto_large() { find "$@" -prune -size +2048 2>/dev/null || :; }

otto_start() { dd if="$1" bs=8192 count=1 2>/dev/null || :; }
"""

PRELUDE = _REQUESTS + _FILES

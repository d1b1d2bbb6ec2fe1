"""The POSIX shell code that runs in the container. It needs only `sh` and the basic utilities.

A shell is first sent `FUNCTIONS`. It then reads requests from its stdin, and each request is a line that
calls one of those functions. Among a request's output, the shell prints messages for Otto. A message is the
byte 255, the shell's random token, a letter for its kind, some text and a NUL.
"""

# These are the letters for the kinds of message.
# The shell has started on a request:
BEGUN = "b"
# The request is waiting for its data on stdin:
READY = "r"
# The command changed its folder. The text is the new folder, or empty if that has been deleted:
MOVED = "m"
# The command exited. The text is its exit code, followed by " gone" if its folder has been deleted:
EXITED = "x"
# The request has ended, with all that it started. The text is an exit code, a space and any error:
DONE = "d"

# The shell function `otto_watch` counts time in ticks. The variable `otto_grace`, which is how long it waits
# between SIGTERM and SIGKILL, is a number of ticks.
TICKS_PER_SECOND = 20

# This prints five fields, each ending in a NUL: the working folder, the home folder, the best shell, the
# utilities that are missing, and the programs on PATH.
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

# Docker and Podman leave a process running when their client goes away. So during each request a watcher
# reads stdin, and ends everything when stdin closes. That happens on a cancel, and when Otto dies.
_REQUEST_FUNCTIONS = r"""
otto_token=$1
# Descriptor 7 is the pipe to Otto, 8 is the pipe from Otto, and 9 is the engine's own stderr.
exec 7>&1 8<&0 9>&2 2>/dev/null
# A command's `kill 0` must not end this shell.
trap '' HUP INT QUIT TERM
trap 'wait; exit' USR1

otto_message() { printf '\377%s%s\000' "$otto_token" "$1"; }

# Sets otto_pids to the processes that requests have started, and fails if there are none. They are in
# this shell's process session, or have left it but still carry the OTTO_JOB variable.
otto_find_processes() {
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

# Waits for stdin to close, then sends TERM to those processes, and KILL after the grace period.
otto_watch() {
  read -r otto_watcher otto_rest </proc/self/stat
  read -r otto_rest <&8
  kill -s USR1 $$
  otto_find_processes && kill -s TERM $otto_pids
  otto_ticks=0
  while otto_find_processes && [ $otto_ticks -lt $((otto_grace + 40)) ]; do
    [ $otto_ticks -ge $otto_grace ] && kill -s KILL $otto_pids
    if sleep 0.05; then otto_ticks=$((otto_ticks + 1)); else sleep 1; otto_ticks=$((otto_ticks + 20)); fi
  done
}

otto_begin() { otto_message b; otto_watch & otto_watcher=$!; }
otto_finish() { kill -s KILL $otto_watcher; wait $otto_watcher; otto_message "d$1"; }

# Otto recognises error messages by their English text.
otto_in_english() { trap - TERM; export LC_ALL=C; unset BLOCK_SIZE BLOCKSIZE LS_BLOCK_SIZE; "$@"; }

# A request that runs a file function or a utility.
otto_call() {
  otto_begin
  otto_stderr=$(otto_in_english "$@" 2>&1 >&7 </dev/null)
  otto_finish "$? $otto_stderr"
}

# The same, with the rest of stdin as its data. The shell exits, so that it never reads data as a request.
otto_call_with_stdin() {
  otto_message b
  otto_stderr=$(otto_in_english "$@" 2>&1 >&7)
  otto_message "d$? $otto_stderr"
  exit
}

# A request that runs a command. It writes to a pipe of its own, because it may leave that non-blocking.
otto_run() {
  otto_begin
  {
    trap : HUP INT QUIT TERM
    ("$@") 7>&1 8<&- 9>&-
    otto_code=$?
    [ -d "$2" ] || otto_code="$otto_code gone"
    until otto_message "x$otto_code"; do sleep 1; done
  } </dev/null | cat
  while otto_find_processes; do (trap - TERM; exec sleep 1); done
  otto_finish 0
}

# A request that runs a program with the rest of stdin as its input. When that ends, so does the program.
otto_run_with_stdin() {
  otto_message b
  { (trap - TERM; exec cat); otto_watch; } <&8 | {
    trap : HUP INT QUIT TERM
    ("$@") 7>&1 8<&- 9>&-
    otto_message "x$?"
  } | cat
  exit
}

# A request that runs a program whose input and output are any bytes, such as a connection. No message may
# follow its output, or Otto would have to hold back a final byte 255 until more came. So the message that
# it is over goes to stderr. Otto then closes stdin, and reads the output until this shell has exited.
otto_stream() {
  otto_message b
  { (trap - TERM; exec cat); otto_watch; } <&8 | {
    (trap - HUP INT QUIT TERM; exec "$@" 2>&1 7>&- 8<&- 9>&-) | cat
    otto_message d >&9
  }
  exit
}

otto_enter() {
  cd -P "$1" || exit
  export OTTO_JOB=$otto_token
  otto_export_variables
}

# The two things that can be run. The first argument is the folder to run in.
otto_program() { otto_enter "$1" 2>&1; shift; exec "$@" 2>&1 7>&-; }

otto_command() {
  otto_enter "$1" 2>&1
  export otto_inner
  trap : HUP INT QUIT TERM
  printf %s "$3" | (exec "$2" -c 'eval "$otto_inner"' 2>&1)
}
"""

# This runs a shell command, and then reports the folder that the command ended in. The command's text comes
# on stdin, which has no limit on length. The command may set its own EXIT trap, so the folder is reported
# both from a trap and at the end. It may also use descriptor 7 for a file, so that is checked first.
# The lines are joined into one, so that the command's own lines are numbered from 1 in error messages.
COMMAND_WRAPPER = r"""otto_token=$OTTO_JOB otto_start_folder=$PWD otto_text=$(cat)
unset otto_inner; exec </dev/null
otto_report_folder() {
  set +eux
  [ /proc/$$/fd/7 -ef /proc/$PPID/fd/1 ] || return 0
  command cd -P . && [ -d "$PWD" ] || PWD=
  [ "$PWD" = "$otto_start_folder" ] || command printf '\377%sm%s\000' "$otto_token" "$PWD" >&7
}
trap '{ otto_report_folder; } 2>/dev/null' EXIT
eval " $otto_text"
{ otto_code=$?; (otto_report_folder); exit $otto_code; } 2>/dev/null""".replace("\n", "; ").replace(
    "{; ", "{ "
)

_FILE_FUNCTIONS = r"""
otto_which() {
  IFS=:; set -f
  for d in $PATH; do
    case $d in /*) [ -f "$d/$1" ] && [ -x "$d/$1" ] && printf %s "$d/$1" && break; esac
  done
  return 0
}

# Prints w or r for this user's access, and then the file's row from ls.
otto_stat() { if [ -w "$1" ]; then printf 'w '; else printf 'r '; fi; ls -dLn "$1"; }

otto_is_folder() { if [ -d "$1" ]; then echo yes; fi; }

# Lists folders, each given with a final slash. An entry is a letter (f for a file, d for a folder, o for
# anything else), its path and a NUL.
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

# Writes stdin to the file $1, through a draft. $2 is the size, which shows whether all of the data came.
# $3 is in_place to keep the file's inode, or else replace.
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
  otto_message r
  cat >"$draft" || exit
  [ $(wc -c <"$draft") -eq "$2" ] || otto_fail 'The data was cut short'
  [ "$3" = in_place ] || { mv -f "$draft" "$f"; return; }
  trap 'rm -f "$draft" "$draft.old"' EXIT
  (umask 077; cat "$f" >"$draft.old") || exit
  cat "$draft" >"$f" || { rm -f "$draft"; cat "$draft.old" >"$f"; exit 1; }
}

# Prints a file's link count, its real path, and its hard links under the folder $2. Each ends in a NUL.
otto_links() {
  [ -e "$1" ] || return 0
  real=$(readlink -f "$1") top=$(readlink -f "$2")
  set -f
  set -- $(ls -dni "$real")
  [ -f "$real" ] || set -- $1 $2 1
  printf '%s\000' $3 "$real"
  [ $3 -lt 2 ] || find "$top" -xdev -name .git -prune -o -inum $1 -type f -print0 2>/dev/null || :
}

# Prints many files with one cat. Otto puts `cmdline` after each as a divider. That is this shell's command
# line, which no file contains because it has the token in it. It is printed first too, on a line of its own.
otto_contents() { cd /proc/$$ && cat cmdline && echo && { cat "$@" 2>/dev/null || :; }; }

# Prints those of the files that have more than one hard link.
otto_hard_linked() { find "$@" -prune -links +1 -print0 2>/dev/null || :; }

# Prints those of the files that are over 1 MB.
otto_large() { find "$@" -prune -size +2048 2>/dev/null || :; }

otto_first_bytes() { dd if="$1" bs=8192 count=1 2>/dev/null || :; }
"""

FUNCTIONS = _REQUEST_FUNCTIONS + _FILE_FUNCTIONS

# The part that the wrappers of `go`, `cargo` and `node` share. A wrapper is first on PATH, under the program's name.

scripts=${0%/*}

# A version manager may look for the program on PATH, and find the wrapper again. This ends such a loop.
export OTTO_WRAPPER_DEPTH=$((${OTTO_WRAPPER_DEPTH:-0} + 1))
if [ "$OTTO_WRAPPER_DEPTH" -gt 10 ]; then
  case $PATH in *"$scripts:"*) PATH=${PATH%%"$scripts:"*}${PATH#*"$scripts:"} ;; esac
fi

# Sets `program` to the real program of this name.
find_program() {
  program=$(
    IFS=:
    set -f
    for folder in $PATH; do
      if [ -f "$folder/$1" ] && [ -x "$folder/$1" ] && [ ! -f "$folder/otto_wrapper.sh" ]; then
        printf %s "$folder/$1"
        break
      fi
    done
  )
  [ -n "$program" ] || { echo "$1: command not found" >&2; exit 127; }
}

# Starts the log of one run of the runner $1. Its first line is the current folder.
start_log() {
  log="$OTTO_REPORT_FOLDER/$1-log-$(date +%s)-$$"
  status_file="$OTTO_REPORT_FOLDER/status-$$"
  pwd >"$log"
  # What the tests start is no part of the report.
  unset OTTO_REPORT_FOLDER
}

# Runs a command, copies its output to the log, and returns its exit status.
run_logged() {
  { "$@" 2>&1; echo $? >"$status_file"; } | tee -a "$log"
  read -r status <"$status_file"
  return "${status:-1}"
}

# Adds the last line, which shows that the run was not cut short, and exits with the status $1.
end_log() {
  printf '\notto-exit-status %s\n' "$1" >>"$log"
  exit "$1"
}

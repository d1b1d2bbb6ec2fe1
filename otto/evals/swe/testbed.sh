# The steps that testbed.py runs in an instance's container, before and after the agent's work.
# The first argument is the name of the function to call.
set -eo pipefail
cd /testbed
# A second copy of the repository, so that the patch can be made whatever the agent does to .git.
backup=/var/tmp/.testbed.git

# Prints the variables from before and after activating conda, with an empty entry between them.
print_variables_around_activation() {
  env -0
  printf '\0'
  if [ -f /opt/miniconda3/bin/activate ]; then
    set --
    { source /opt/miniconda3/bin/activate && conda activate testbed; } >&2 || exit
  fi
  env -0
}

# Prints each line of a tracked file that contains any of the lines on stdin.
search_tracked_files() { git grep -haF -f - || [ $? = 1 ]; }

# Searches for the same in every file that the arguments for `find` select. Each line starts with its path.
search_all_files() {
  local lines file
  lines=$(cat)
  { find / -xdev -type f \( "$@" \) -print0 || true; } | while IFS= read -rd '' file; do
    grep -aHZF -f <(printf '%s\n' "$lines") "$file" || true
  done
}

# Deletes each file, and any Python bytecode that was compiled from it.
delete_with_bytecode() {
  local file name
  for file; do
    name=${file##*/}
    rm -f "$file" "${file}c" "${file%/*}/__pycache__/${name%.py}".*.pyc
  done
}

# Checks that the repository is at the base commit ($1) and lacks the fix (on stdin), and removes all later
# history. Prints the id of the tree that the agent starts from.
prepare_repository() {
  local fix head branch tags part
  # The dot keeps the shell from dropping the patch's last newlines.
  fix=$(cat; echo .)
  git config --global --add safe.directory /testbed
  head=$(git rev-parse HEAD)
  # An image may add one commit of its own set-up.
  if ! git merge-base --is-ancestor "$1" HEAD || [ "$(git rev-list --count "$1..HEAD")" -gt 1 ]; then
    echo "The image's repository is not at the base commit $1." >&2
    exit 1
  fi
  applies() { printf %s "${fix%.}" | git apply --check "$@" 2>/dev/null; }
  if applies --reverse && ! applies; then
    echo "The image already has the fix." >&2
    exit 1
  fi

  # Only what HEAD reaches is copied, so no later object, ref, reflog, stash or remote is left to find.
  branch=$(git symbolic-ref -q HEAD || echo refs/heads/main)
  tags=$(git for-each-ref --merged HEAD --format='%(objectname) %(refname)' refs/tags)
  mkdir -p $backup
  git init -q --bare --template= $backup
  mkdir $backup/info
  printf '%s\n' "$head" ${tags:+"$tags"} | while read -r part _; do echo "$part"; done |
    git pack-objects -q --revs --delta-base-offset $backup/objects/pack/pack >/dev/null
  printf '%s\n' "$head $branch" ${tags:+"$tags"} >$backup/packed-refs
  echo "ref: $branch" >$backup/HEAD
  for part in shallow info/exclude; do [ ! -f .git/$part ] || cp .git/$part $backup/$part; done
  git --git-dir=$backup config core.bare false
  git --git-dir=$backup config core.fileMode "$(git config core.fileMode || echo true)"
  [ ! -d .git/modules ] || mv .git/modules $backup.modules
  rm -rf .git
  cp -a $backup .git
  [ ! -d $backup.modules ] || mv $backup.modules .git/modules
  git reset -q >&2
  cp -p .git/index $backup/index

  printf '\n%s\n' __pycache__/ '*.pyc' .pytest_cache/ >>$backup/info/exclude
  stage_all_files
  git write-tree
}

# Adds the working files to the second copy's index. Later git commands also use that copy.
stage_all_files() {
  export GIT_DIR=$backup GIT_WORK_TREE=/testbed HOME=$backup
  # Exit code 1 means that git skipped something that no patch can hold, such as an empty repository.
  git add --all --ignore-errors >&2 || [ $? = 1 ]
}

# Prints the changes since the tree $1, up to $2 bytes. $3 has git attributes to apply to all files.
print_patch() {
  stage_all_files
  echo "* $3" >$backup/info/attributes
  git diff-index --cached --patch --binary --ignore-submodules "$1" >$backup/patch
  head -c "$2" $backup/patch
}

"$@"

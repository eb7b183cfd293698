# What the scripts in this folder share. They source it from the root of the checkout.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The tests start hundreds of Pythons, each of which would compile all that it imports.
unset PYTHONDONTWRITEBYTECODE

fail() {
  echo "$*" >&2
  exit 1
}

# need PROGRAM PACKAGE...: install Debian's packages if the program is missing, or say how to.
need() {
  local program=$1
  shift
  command -v "$program" >/dev/null && return
  if command -v apt-get >/dev/null && [[ $EUID -eq 0 ]]; then
    apt-get update >/dev/null || true
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@" >/dev/null &&
      return
  fi
  echo "$program is missing; on Debian, run: apt-get install $*" >&2
  return 1
}

# kept FOLDER: create the folder of an environment, and print its absolute path.
kept() { mkdir -p "$1" && (cd "$1" && pwd); }

# is_stale FOLDER [WORD...]: whether an environment must be built, since its place, the words, the
# requirements or the script have changed. If so, the folder is emptied.
is_stale() {
  [[ $(cat "$1/prismo-recipe" 2>/dev/null) != "$(recipe "$@")" ]] || return 1
  [[ -f $1/prismo-recipe || -z $(ls -A "$1") ]] || fail "$1 holds other files; name a new or empty folder"
  find "$1/" -mindepth 1 -delete
  touch "$1/prismo-recipe"
}
recipe() { { echo "$@" && cat pyproject.toml ".ci/${0##*/}"; } | cksum; }
mark_fresh() { recipe "$@" >"$1/prismo-recipe"; }

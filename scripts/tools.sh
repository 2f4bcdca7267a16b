# Installs the programs that tests and benchmarks need, unless they are there. Source it from the repository's root.

TOOLS="${CALLMEM_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/callmem}"
PATH="$PATH:$TOOLS/conda/bin:/usr/sbin"

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

apt_install() {
  has apt-get || return 1
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || { has sudo && as_root=(sudo "${as_root[@]}"); } || return 1
  "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

conda_install() {
  local conda verb=install
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  [ -d "$TOOLS/conda/conda-meta" ] || verb=create
  "$conda" "$verb" -q -y -p "$TOOLS/conda" -c conda-forge "$@" >/dev/null
}

# need PROGRAM DEBIAN_PACKAGE CONDA_FORGE_PACKAGE HOMEBREW_FORMULA, with - where there is no such package.
need() {
  has "$1" && return
  echo "Installing $1" >&2
  { [ "$2" != - ] && apt_install "$2"; } || { [ "$3" != - ] && conda_install "$3"; } ||
    { [ "$4" != - ] && has brew && brew install -q "$4"; } || true
  # Debian keeps Postgres's own programs off the path.
  PATH="$PATH$(printf ':%s' /usr/lib/postgresql/*/bin)"
  has "$1" || fail "cannot install $1: install it, or micromamba, and run this again"
}

# Starts a Postgres that is deleted when the script exits, and sets POSTGRES_URL. Arguments are its options.
start_postgres() {
  PATH="$PATH$(printf ':%s' /usr/lib/postgresql/*/bin)"
  need initdb postgresql postgresql postgresql
  POSTGRES_DIR=$(mktemp -d /tmp/callmem-postgres.XXXXXX)
  [ "$(id -u)" != 0 ] || chown nobody "$POSTGRES_DIR"
  trap 'as_postgres pg_ctl -D data -m immediate stop >/dev/null 2>&1; rm -rf "$POSTGRES_DIR"' EXIT
  as_postgres initdb -D data -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
  local port
  for port in $((20000 + RANDOM % 10000)) $((20000 + RANDOM % 10000)) $((20000 + RANDOM % 10000)); do
    if as_postgres pg_ctl -D data -l log -w -o "-p $port -k $POSTGRES_DIR -h 127.0.0.1 $*" start >/dev/null; then
      export POSTGRES_URL="postgres://postgres@127.0.0.1:$port/postgres"
      return
    fi
  done
  fail "Postgres does not start: $(tail -n 5 "$POSTGRES_DIR/log")"
}

# Postgres refuses to run as root.
as_postgres() (
  program=$(command -v "$1")
  cd "$POSTGRES_DIR"
  if [ "$(id -u)" = 0 ]; then runuser -u nobody -- "$program" "${@:2}"; else "$program" "${@:2}"; fi
)

# Puts first on the path a Python that has the pinned packages. It is kept between runs.
use_python() {
  local venv="$TOOLS/venv" pins=tests/python/requirements.txt
  if ! cmp -s "$pins" "$venv/requirements.txt"; then
    echo "Installing the Python packages" >&2
    [ -x "$venv/bin/pip" ] || make_venv "$venv"
    "$venv/bin/pip" install -q --no-deps --no-compile --disable-pip-version-check -r "$pins"
    cp "$pins" "$venv/requirements.txt"
  fi
  PATH="$venv/bin:$PATH"
}

# Puts on the path Node.js 20 or later, and the TypeScript client's pinned tools. They are kept between runs.
use_node() {
  local usable='process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' package=clients/typescript
  is_usable() { has npm && node -e "$usable" 2>/dev/null; }
  if ! is_usable; then
    # A folder of its own, so that nothing else comes before the system's programs.
    PATH="$TOOLS/node/conda/bin:$PATH"
    is_usable || TOOLS="$TOOLS/node" conda_install 'nodejs>=20' || apt_install nodejs npm ||
      { has brew && brew install -q node; } || true
    hash -r
    is_usable || fail "cannot install Node.js 20 or later: install it, or micromamba, and run this again"
  fi
  if ! cmp -s "$package/package-lock.json" "$package/node_modules/.installed"; then
    echo "Installing the npm packages" >&2
    (cd "$package" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null)
    cp "$package/package-lock.json" "$package/node_modules/.installed"
  fi
  PATH="$PWD/$package/node_modules/.bin:$PATH"
}

make_venv() {
  local usable='import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' python=python3
  "$python" -c "$usable" 2>/dev/null || { apt_install python3-venv && "$python" -c "$usable"; } ||
    { conda_install python=3.11 && python="$TOOLS/conda/bin/python3"; } ||
    fail "cannot install Python 3.11 or later with its venv module: install it, and run this again"
  "$python" -m venv "$1"
}

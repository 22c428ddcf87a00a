# The docs' shell blocks. Each runs with stand-ins that only have our programs, and curl, read their
# arguments.

install_commands() {
    need curl curl
}

test_commands() {
    cargo build --quiet --bins
    export bin=${CARGO_TARGET_DIR:-$PWD/target}/debug failures=$scratch/failures
    local page number block stand_ins
    stand_ins=$(declare -f reads sentinel_stand_in cargo_stand_in | sed 's/_stand_in//')
    stand_ins+=$'\ncurl() { reads "$(type -P curl)" "$@" --version; }; jq() { :; }; rnacos() { :; }; sleep() { :; }'
    for page in README.md docs/*.md; do
        for number in $(seq "$(grep -c '^```sh' "$page")"); do
            block=$(blocks sh "$page" "$number")
            isolated env -C "$scratch" TMPDIR="$scratch" bash -eu -c "$stand_ins"$'\n'"$block"$'\nwait'
        done
    done
    [[ ! -e $failures ]] || { cat "$failures" >&2 && exit 1; }
}

# reads COMMAND...: notes a failure in a file, since the command may run in the background.
reads() {
    "$@" >/dev/null || echo "not understood: $*" >>"$failures"
}

# The arguments before `--help` are still checked.
sentinel_stand_in() {
    reads "$bin/sentinel" "$@" --help
}

cargo_stand_in() {
    [[ $1 == run && $* != *sentinel-benches* ]] || return 0
    local program=axum-app
    while (($#)) && [[ $1 != -- ]]; do
        if [[ $1 == --bin ]]; then program=$2; fi
        shift
    done
    reads "$bin/$program" "${@:2}" --help
}

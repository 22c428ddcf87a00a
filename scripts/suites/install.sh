# Follows the README in empty projects outside the checkout: once with a git URL, and once with
# packaged crates. The apps are the README's own blocks, inside the programs in scripts/suites/install.

source scripts/suites/nacos.sh

install_install() {
    need curl curl
    need git git
    install_nacos
}

test_install() {
    # One folder for all builds, so that other people's crates are compiled once.
    export CARGO_TARGET_DIR=$PWD/target/install CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0
    local repository=$scratch/repository
    mkdir "$repository" "$scratch/git" "$scratch/packaged"
    git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$repository"
    git -C "$repository" init --quiet
    git -C "$repository" add --all
    git -C "$repository" -c user.name=test -c user.email=test@localhost commit --quiet -m Snapshot

    follow_readme "$scratch/git" "git = \"file://$repository\""
    try_command "$scratch/git" --locked --git "file://$repository" sentinel-cli

    unpack_crates "$repository" "$scratch/packaged"
    follow_readme "$scratch/packaged" 'version = "0.2"'
    try_command "$scratch/packaged" --path "$scratch"/packaged/crates/sentinel-cli-*
}

# unpack_crates REPOSITORY FOLDER: makes the packaged crates stand in for a registry's in that folder.
unpack_crates() {
    rm -rf "$CARGO_TARGET_DIR/package"
    env -C "$1" cargo package --quiet --no-verify --exclude-lockfile --workspace \
        --exclude sentinel-adapter-tests --exclude sentinel-benches --exclude sentinel-examples \
        --exclude sentinel-fuzz
    mkdir "$2/crates" "$2/.cargo"
    for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
        tar --extract --touch --file "$crate" --directory "$2/crates"
        crate=$(basename "$crate" .crate)
        echo "patch.crates-io.${crate%-*}.path = 'crates/$crate'"
    done | grep -v sentinel-cli >"$2/.cargo/config.toml"
}

# follow_readme FOLDER ORIGIN: ORIGIN is what a manifest says of where our crates come from.
follow_readme() {
    local folder=$1 origin=$2 actix='s/sentinel-tower/sentinel-actix/'

    try_app axum '' axum@0.8
    env -C "$folder/axum" cargo tree --quiet --edges normal --prefix none >"$folder/tree"
    if grep -E '^(actix|nacos|reqwest|rustls|schemars|sentinel-macros|toml|tonic)' "$folder/tree"; then
        echo "The default features pull in the crates above, which an axum app does not need." >&2
        exit 1
    fi
    try_app actix "$actix" actix-web@4
    try_app macro '/^sentinel-core/s/ }/, features = ["macros"] }/' axum@0.8
    try_app nacos '/^sentinel-datasource/s/ }/, features = ["nacos"] }/' axum@0.8
}

# try_app NAME MANIFEST_EDIT FRAMEWORK: builds an app, and sees it follow its rules.
try_app() {
    local app=$folder/$1
    echo "$1, with $origin"
    cargo init --quiet --vcs none --name "try-$1" "$app"
    blocks toml README.md 1 | sed -e 1d -e "s|git = \"REPOSITORY_URL\"|$origin|" -e "$2" >>"$app/Cargo.toml"
    env -C "$app" cargo add --quiet "$3" tokio --features tokio/full
    blocks yaml README.md 1 >"$app/rules.yaml"
    while IFS= read -r line; do
        if [[ $line =~ //\ README\ ([0-9]+) ]]; then blocks rust README.md "${BASH_REMATCH[1]}"; else echo "$line"; fi
    done <"scripts/suites/install/$1.rs" >"$app/src/main.rs"
    env -C "$app" cargo build --quiet
    isolated env -C "$app" TMPDIR="$app" "$PWD/scripts/suites/install/call" "$1" "$CARGO_TARGET_DIR/debug/try-$1"
}

# try_command FOLDER CARGO_FLAG...: installs the `sentinel` command there, and checks a rule file.
try_command() {
    echo "the command, with ${*:2}"
    env -C "$1" cargo install --quiet --debug --root "$1" "${@:2}"
    "$1/bin/sentinel" check "$1/axum/rules.yaml"
}

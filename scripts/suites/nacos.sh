# The Nacos source and the `nacos` example, against r-nacos.

version=0.8.8
export RNACOS_BIN=$cache/rnacos-$version/bin/rnacos

install_nacos() {
    [[ -x $RNACOS_BIN ]] && return
    echo "Building r-nacos $version into $cache. This takes several minutes, once."
    CARGO_PROFILE_DEV_DEBUG=0 cargo install rnacos --version "$version" --locked --debug \
        --root "$cache/rnacos-$version"
}

test_nacos() {
    # These mostly wait, so a few run at once even on a small machine.
    source_tests --skip time_from_ --test-threads 3

    local tests
    tests=$(test_binary examples/tests/smoke.rs)
    isolated env -C "$scratch" TMPDIR="$scratch" "$tests" --ignored nacos
}

figures_nacos() {
    source_tests time_from_ --test-threads 1 --nocapture
}

# Each test starts, kills and restarts its own server. The stray settings must have no effect.
source_tests() {
    local tests
    tests=$(test_binary sentinel-datasource/tests/it/main.rs)
    mkdir "$scratch/home"
    echo NACOS_CLIENT_ENDPOINT=127.0.0.1:1 >"$scratch/.env"
    isolated env -C "$scratch" HOME="$scratch/home" TMPDIR="$scratch" \
        NACOS_CLIENT_SERVER_ADDRESS=127.0.0.1:1 NACOS_CLIENT_NAMESPACE=stray \
        "$tests" --ignored "$@"
}

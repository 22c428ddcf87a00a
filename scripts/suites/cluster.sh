# Token servers and nodes as separate processes, against ZooKeeper, Curator and Redis.

install_cluster() {
    need redis-server redis-server
    need /usr/share/java/zookeeper.jar zookeeper
    need /usr/share/java/curator-recipes.jar libcurator-recipes-java
    need javac default-jdk-headless
}

# One at a time, because they count what passes in real time.
test_cluster() {
    local tests
    tests=$(test_binary sentinel-cli/tests/token_server/main.rs)
    isolated env -C "$scratch" TMPDIR="$scratch" "$tests" --ignored --test-threads 1 "$@"
}

figures_cluster() {
    test_cluster load:: --nocapture 2>/dev/null | grep -E 'admitted|followed'
    "${CARGO:-cargo}" run --quiet --release -p sentinel-cluster --example speed
}

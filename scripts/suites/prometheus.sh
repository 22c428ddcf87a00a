# The example app's metrics, the alert rules and the Grafana queries, against Debian's Prometheus.

export PROMETHEUS_BIN=$cache/prometheus/usr/bin

# Unpacked rather than installed, because the package would start a service.
install_prometheus() {
    [[ -x $PROMETHEUS_BIN/prometheus && -x $PROMETHEUS_BIN/promtool ]] && return
    [[ $EUID != 0 ]] || apt-get update -qq
    unpack prometheus
    # From Debian 13 on it is a package of its own.
    [[ -x $PROMETHEUS_BIN/promtool ]] || unpack promtool
}

unpack() {
    env -C "$scratch" apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1"
    mkdir -p "$cache/prometheus"
    dpkg-deb --extract "$scratch/$1"_*.deb "$cache/prometheus"
}

test_prometheus() {
    local rules=sentinel-admin/monitoring tests
    "$PROMETHEUS_BIN/promtool" check rules --lint-fatal $rules/alerts.yml
    isolated "$PROMETHEUS_BIN/promtool" test rules $rules/alerts.test.yml

    tests=$(test_binary examples/tests/monitoring.rs)
    isolated env -C "$scratch" TMPDIR="$scratch" "$tests" --ignored --nocapture
}

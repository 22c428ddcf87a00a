# The audit's Kafka sink, against the mock cluster in librdkafka. Only this suite builds that
# library, which takes about three minutes, once.

install_kafka() {
    need make make
    need g++ g++
}

test_kafka() {
    local tests
    tests=$(test_binary sentinel-access/tests/kafka.rs --features sentinel-access/kafka)
    isolated "$tests"
}

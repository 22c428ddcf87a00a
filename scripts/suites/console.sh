# The console and the example app, in Debian's Chromium.

playwright=1.64.1
export PLAYWRIGHT=$cache/playwright/node_modules/playwright-core

install_console() {
    need chromium chromium
    need node nodejs
    need npm npm
    need sqlite3 sqlite3
    grep -qs "\"version\": \"$playwright\"" "$PLAYWRIGHT/package.json" ||
        npm install --prefix "$cache/playwright" --no-audit --no-fund "playwright-core@$playwright"
}

# drive SCRIPT: builds the binaries, and runs that script of sentinel-console/tests/browser.
drive() {
    local built
    built=$("${CARGO:-cargo}" build --bin sentinel --bin axum-app --message-format=json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | tail -n 1)
    isolated env BINARIES="$(dirname "$built")" CHROMIUM="$(command -v chromium)" \
        HOME="$scratch" TMPDIR="$scratch" node "sentinel-console/tests/browser/$1"
}

test_console() {
    drive console.test.mjs
    drive crash.test.mjs
    # For $RNACOS_BIN. Building that server is left to its own suite.
    source scripts/suites/nacos.sh
    drive nacos.test.mjs
}

figures_console() {
    drive figures.mjs
}

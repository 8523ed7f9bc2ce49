run := "uv run --group test"

# List the recipes
default:
    @just --list

# Run the tests, after installing what they need
test *args: agents
    {{run}} pytest -n 3 {{args}}

# Style, types and import rules
lint:
    {{run}} ruff check .
    {{run}} ruff format --check .
    {{run}} mypy
    {{run}} lint-imports

# Install the pinned agent programs that the tests drive
agents:
    @if command -v npm >/dev/null; then \
        npm install --prefix .agents --no-audit --no-fund --prefer-offline --save-exact --loglevel error \
            @anthropic-ai/claude-code@2.1.358 opencode-ai@1.19.5; \
    else echo "npm is missing: tests of the real agents will be skipped"; fi

# Install outside the checkout, in each supported way, and run the demo and the screen
install-check *pythons:
    .ci/install-check {{pythons}}

# Time and spend to a held-out score, beside gepa, on simulated tasks
bench *args:
    {{run}} python -m benchmarks.search {{args}}

# Time the engine, the commands, the screen, the agents and the loading of data, each beside its peer
speed *parts="engine commands screen agents loading": agents
    for part in {{parts}}; do {{run}} python -m benchmarks.$part || exit; done

# Watch a real run with faults and steering for leaks
soak minutes="2": agents
    {{run}} python -m benchmarks.soak {{minutes}}

# Redraw screenshots/ from a real run of the demo
screenshots:
    {{run}} python -m screenshots.take

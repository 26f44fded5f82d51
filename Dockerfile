# A Redis or Valkey image of your choice, with expset loaded. See docs/container.md.
ARG BASE=docker.io/library/redis:8
ARG RUST=docker.io/library/rust:1-slim

FROM ${RUST} AS rust

# The module is built on the base itself, so it needs no newer glibc than the server has.
FROM ${BASE} AS build
USER root
RUN command -v apt-get >/dev/null || { echo "BASE must be built on Debian or Ubuntu, not Alpine." >&2; exit 1; }
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates gcc libc6-dev libclang-dev
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
WORKDIR /expset
COPY . .
RUN cargo build --release --locked

FROM ${BASE}
# Not in /usr/local/lib/redis/modules, from where Redis 8's entrypoint would load it a second time.
COPY --from=build /expset/target/release/libexpset.so /usr/local/lib/expset/libexpset.so
COPY scripts/release/image-entrypoint.sh /usr/local/bin/expset-entrypoint
ENTRYPOINT ["expset-entrypoint"]

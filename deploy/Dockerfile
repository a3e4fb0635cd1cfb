# From the repository's root: docker build --file deploy/Dockerfile --tag sandgate .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path host/gateway --root /built

FROM debian:bookworm-slim
# curl makes the health check, and tini reaps what upstreams over stdio leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 sandgate \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/sandgate --shell /usr/sbin/nologin sandgate \
    && install --directory --owner sandgate --group sandgate --mode 700 /var/lib/sandgate
COPY --from=build /built/bin/sandgate /usr/local/bin/
COPY deploy/sandgate.toml /etc/sandgate/
COPY LICENSE /usr/share/doc/sandgate/

USER 10001:10001
WORKDIR /etc/sandgate
ENV SANDGATE_CACHE=/var/lib/sandgate/cache
VOLUME /var/lib/sandgate
EXPOSE 8080
# Not /readyz: a restart while the store is away would lose the results that wait in memory.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["tini", "--", "sandgate"]
CMD ["serve", "--listen", "0.0.0.0:8080"]

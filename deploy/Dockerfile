# From the repository's root: docker build -f deploy/Dockerfile -t callmem .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/callmem /callmem

FROM debian:bookworm-slim
# For TLS to Postgres and to model providers.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /callmem /usr/local/bin/
RUN install -d -o 10001 -g 10001 /var/lib/callmem
USER 10001:10001
WORKDIR /var/lib/callmem
EXPOSE 7070
HEALTHCHECK --interval=10s --timeout=3s CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/7070 && printf 'GET /healthz HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q ' 200 ' <&3"]
ENTRYPOINT ["callmem"]
CMD ["serve", "--listen", "0.0.0.0:7070"]

# The controller's image. See docs/cluster/controller.md.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked -p retrial && cp target/release/retrial /retrial

# Not an empty base: `kubectl cp` needs tar to fetch the audit log.
FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /retrial /usr/local/bin/retrial
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["retrial"]
CMD ["controller"]

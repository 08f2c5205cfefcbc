# The controller's image. See docs/cluster/controller.md.

# The tests stand in for this stage: tests/docker runs `image-files` on the binary under test.
FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked -p retrial && host/retrial/image-files target/release/retrial /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["retrial"]
CMD ["controller"]

ARG BUILD_IMAGE=docker.io/library/golang:1.26
# Holds CA roots, time zones and little else: no shell, no libc.
ARG BASE_IMAGE=gcr.io/distroless/static-debian13:nonroot
# A release sets "prebuilt", so that its image and archives hold the same binary.
ARG BINARY=compiled

FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS compiled
ARG TARGETOS
ARG TARGETARCH
# Left empty, these come from Git.
ARG VERSION
ARG COMMIT
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    mkdir -p /out/data && \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w -X main.version=$VERSION -X main.commit=$COMMIT" -o /out/slackgate ./cmd/slackgate

FROM scratch AS prebuilt
# Makes the folder, which takes no shell this way.
WORKDIR /out/data
COPY slackgate /out/slackgate

FROM ${BINARY} AS binary

FROM ${BASE_IMAGE}
ARG VERSION
ARG COMMIT
LABEL org.opencontainers.image.title="slackgate" \
      org.opencontainers.image.description="A gateway for Slack's Events API: it stores every event, then delivers it" \
      org.opencontainers.image.source="https://github.com/slackgate/slackgate" \
      org.opencontainers.image.version="$VERSION" \
      org.opencontainers.image.revision="$COMMIT"
COPY --from=binary /out/slackgate /usr/local/bin/slackgate
COPY --from=binary --chown=65532:65532 /out/data /data
ENV PATH=/usr/local/bin SLACKGATE_DATA_DIR=/data
# A number, because Kubernetes cannot tell whether a name is root.
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["slackgate", "health"]
ENTRYPOINT ["slackgate"]
CMD ["serve"]

version: 2
project_name: slackgate

builds:
  - main: ./cmd/slackgate
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }} -X main.commit={{ .FullCommit }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    # Without the version, so that releases/latest/download/… is a lasting link.
    name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}"
    files: ["*.md", docs, examples]

checksum:
  name_template: checksums.txt

dockers:
  - goarch: amd64
    use: buildx
    image_templates: ["ghcr.io/slackgate/slackgate:{{ .Version }}-amd64"]
    build_flag_templates:
      - --platform=linux/amd64
      - &prebuilt --target=prebuilt
      - &version --build-arg=VERSION=v{{ .Version }}
      - &commit --build-arg=COMMIT={{ .FullCommit }}
      # With an attestation the image is a list itself, which docker manifest refuses.
      - &plain --provenance=false
  - goarch: arm64
    use: buildx
    image_templates: ["ghcr.io/slackgate/slackgate:{{ .Version }}-arm64"]
    build_flag_templates: [--platform=linux/arm64, *prebuilt, *version, *commit, *plain]

docker_manifests:
  - name_template: "ghcr.io/slackgate/slackgate:{{ .Version }}"
    image_templates: &images
      - "ghcr.io/slackgate/slackgate:{{ .Version }}-amd64"
      - "ghcr.io/slackgate/slackgate:{{ .Version }}-arm64"
  - name_template: ghcr.io/slackgate/slackgate:latest
    image_templates: *images
    # Leaves out a prerelease.
    skip_push: auto

release:
  github: {owner: slackgate, name: slackgate}
  prerelease: auto

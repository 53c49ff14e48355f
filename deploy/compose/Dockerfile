# Build from the repository's root: docker build -f deploy/compose/Dockerfile .
FROM debian:bookworm-slim AS build
WORKDIR /src
COPY deploy/install-packages deploy/
RUN deploy/install-packages build package
COPY . .
RUN deploy/debian/build /out

FROM debian:bookworm-slim
COPY --from=build /out/shoal_*.deb /tmp/
# A fixed id, so that a later image still owns the volumes. New volumes take their owner from the package's folders.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/shoal --shell /usr/sbin/nologin shoal
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/shoal_*.deb curl mariadb-client \
    && rm -r /tmp/shoal_*.deb /var/lib/apt/lists/*
USER 10001:10001
CMD ["shoal", "--help"]

# From the top of the checkout: docker build -f deploy/Dockerfile -t arcsum .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path crates/arcsum --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 7420 arcsum \
    && install -d -o arcsum /var/lib/arcsum /etc/arcsum
COPY --from=build /usr/local/bin/arcsum /usr/local/bin/
USER arcsum
ENV ARCSUM_DATA=/var/lib/arcsum ARCSUM_LISTEN=0.0.0.0:7420 ARCSUM_LOG_FORMAT=json
VOLUME /var/lib/arcsum
EXPOSE 7420
HEALTHCHECK CMD ["curl", "-fsS", "http://127.0.0.1:7420/readyz"]
ENTRYPOINT ["arcsum"]
CMD ["serve"]

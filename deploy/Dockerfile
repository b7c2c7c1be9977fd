# From the top of the checkout: docker build -f deploy/Dockerfile -t arcsum .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN deploy/package "$(uname -m)" tarball
WORKDIR /image
RUN mkdir -p usr/local/bin usr/share/doc etc/ssl/certs /package \
    && tar -xzf /src/target/dist/*.tar.gz -C /package --strip-components 1 \
    && mv /package/arcsum usr/local/bin/ \
    && mv /package/licences usr/share/doc/arcsum \
    && cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/ \
    && echo 'arcsum:x:7420:7420::/var/lib/arcsum:/nonexistent' >etc/passwd \
    && echo 'arcsum:x:7420:' >etc/group \
    && install -d -o 7420 -g 7420 var/lib/arcsum etc/arcsum \
    && install -d -m 1777 tmp

FROM scratch
COPY --from=build /image/ /
USER 7420:7420
ENV PATH=/usr/local/bin ARCSUM_DATA=/var/lib/arcsum ARCSUM_LISTEN=0.0.0.0:7420 ARCSUM_LOG_FORMAT=json
VOLUME /var/lib/arcsum
EXPOSE 7420
HEALTHCHECK CMD ["arcsum", "health", "--retries", "0", "--timeout", "5s"]
ENTRYPOINT ["arcsum"]
CMD ["serve"]

# docker build --build-arg VERSION="$(git describe --tags --always)" -t belay .

FROM --platform=$BUILDPLATFORM node:22 AS console
WORKDIR /src
COPY . .
RUN make web/static/console/index.html

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
COPY --from=console /src/web/static/console web/static/console
ARG TARGETARCH VERSION
RUN GOARCH=$TARGETARCH make build VERSION="$VERSION" \
 && install -D bin/belay /image/usr/local/bin/belay \
 && install -D -m 644 LICENSE /image/LICENSE \
 && .ci/notices >/image/NOTICES \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -m 700 -o 65532 -g 65532 /image/data

# There is no shell, so --allow-local-exec is of no use in this image.
FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV BELAY_DATA=/data BELAY_LISTEN=0.0.0.0:7420
VOLUME /data
EXPOSE 7420
ENTRYPOINT ["/usr/local/bin/belay"]
CMD ["serve"]

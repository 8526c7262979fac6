FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /freshet ./cmd/freshet

FROM alpine:3.22
RUN adduser -D freshet && install -d -o freshet -m 700 /data
COPY --from=build /freshet /usr/local/bin/freshet
USER freshet
ENV FRESHET_DATA_DIR=/data FRESHET_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["freshet"]
CMD ["serve"]

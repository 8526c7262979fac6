# Merged with the features' documents, and served as JSON at /openapi.json.
openapi: 3.1.0
info: {title: A Freshet job, version: "1"}
servers: [{url: /}]

x-anchors:
  - &string {type: string}
  - &integer {type: integer}
  - &int64 {type: integer, format: int64}
  - &boolean {type: boolean}
  - &time {type: string, format: date-time}
  - &bytes {type: string, contentEncoding: base64}
  - &strings {type: array, items: *string}
  - &stringMap {type: object, additionalProperties: *string}
  - &public {x-access: public, security: []}
  - &service {x-access: service, security: [{serviceKey: []}]}
  - &operate {<<: *service, tags: [operations]}
  - &problem {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  - &retryAfter {Retry-After: {description: Seconds to wait., required: true, schema: *integer}}
  - &open {"400": {$ref: "#/components/responses/BadRequest"}}
  - &keyed
    <<: *open
    "401": {$ref: "#/components/responses/Unauthorized"}
    "403": {$ref: "#/components/responses/Forbidden"}
    "429": {$ref: "#/components/responses/TooManyRequests"}
    "503": {$ref: "#/components/responses/Unavailable"}
  - &found {"404": {$ref: "#/components/responses/NotFound"}}
  - &word {description: It is so., content: {application/json: {schema: {type: object, required: [status], properties: {status: {type: string, enum: [ok, ready, synced]}}}}}}
  - &letterID {name: id, in: query, schema: {type: array, items: *int64}, description: Only these.}
  - &through {name: through, in: query, schema: *int64, description: Only up to this id.}
  - &processor {name: processor, in: query, schema: *string}
  - &cause {name: cause, in: query, schema: *string, description: "A part of the cause, in any letter case."}
  - &from {name: from, in: query, schema: *time, description: Included.}
  - &to {name: to, in: query, schema: *time, description: Not included.}
  - &all {name: all, in: query, schema: *boolean, description: Must be true if no filter is given.}
  - &settle
    <<: *operate
    parameters: [*letterID, *through, *processor, *cause, *from, *to, *all]
    responses:
      <<: *keyed
      "200":
        description: How many have left the list, and which could not.
        content:
          application/json:
            schema:
              type: object
              required: [settled, refused]
              properties: {settled: *integer, refused: {type: array, items: {type: object, required: [id], properties: {id: *int64, refused: *string}}}}
  - &tally {type: object, required: [count, xor], properties: {count: *int64, xor: {type: string, description: "The XOR of the records' ids, in decimal."}}}
  - &balanceFields {stream: *string, group: *string, window: *time, emitted: *tally, consumed: *tally}
  - &groups {type: array, items: {$ref: "#/components/schemas/GroupStatus"}}
  - &letters {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}

paths:
  /admin/sync:
    post: {<<: *service, tags: [events], operationId: sync, summary: Wait until all events so far show on every ready instance, responses: {<<: *keyed, "200": *word}}
  /healthz:
    get: {<<: *public, tags: [operations], operationId: getHealth, summary: Whether the process answers, responses: {<<: *open, "200": *word}}
  /readyz:
    get: {<<: *public, tags: [operations], operationId: getReadiness, summary: Whether state is restored and reads are right, responses: {<<: *open, "200": *word, "503": {$ref: "#/components/responses/Unavailable"}}}
  /openapi.json:
    get: {<<: *public, tags: [operations], operationId: getOpenAPI, summary: This document, responses: {<<: *open, "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}}}
  /metrics:
    get: {<<: *operate, operationId: getMetrics, summary: This instance's metrics, responses: {<<: *keyed, "200": {description: Prometheus's text format., content: {text/plain: {schema: *string}}}}}
  /admin/status:
    get:
      <<: *operate
      operationId: getStatus
      summary: Lag, state and health of each instance and processor
      responses:
        <<: *keyed
        "200":
          description: While Kafka is down it has only this instance.
          content:
            application/json:
              schema:
                type: object
                required: [generation, instances]
                properties:
                  generation: *integer
                  building: {type: integer, description: The generation that a rebuild is deriving.}
                  oldGenerations:
                    type: object
                    description: Present while something is left of the generations before the live one.
                    required: [state]
                    properties: {state: {type: string, enum: [deleting, expiring, kept]}, detail: {type: string, description: The cause and the fix.}}
                  instances: {type: array, items: {$ref: "#/components/schemas/InstanceStatus"}}
  /admin/topology:
    get:
      <<: *operate
      operationId: getTopology
      summary: The graph of processors, streams and tables
      parameters: [{name: format, in: query, schema: {type: string, enum: [text, mermaid, json], default: text}}]
      responses:
        <<: *keyed
        "200":
          description: The graph.
          content:
            text/plain: {schema: *string}
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, kind, links]
                  properties:
                    name: *string
                    kind: {type: string, enum: [processor, sink]}
                    links: {type: array, items: {type: object, required: [verb, kind, name], properties: {verb: *string, kind: *string, name: *string}}}
  /admin/rebuild:
    post:
      <<: *operate
      operationId: rebuild
      summary: Derive everything, or one processor's state, again from the log
      description: Asking for everything while a rebuild runs joins that one. /admin/status shows how far it is.
      requestBody: {content: {application/json: {schema: {type: object, properties: {processor: {type: string, description: The default is everything.}}}}}}
      responses:
        <<: *keyed
        "200":
          description: The work has begun, and this generation will have the result.
          content: {application/json: {schema: {type: object, required: [generation], properties: {processor: *string, generation: *integer}}}}
        "409": {description: The processor cannot be reset by itself., content: *problem}
  /admin/audit:
    post:
      <<: *operate
      operationId: runAudit
      summary: Compare what each group has emitted with what the next has consumed
      responses: {<<: *keyed, "200": {description: The outcome., content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}}
  /admin/dlq:
    get:
      <<: *operate
      operationId: listDeadLetters
      summary: Open dead letters, oldest first
      description: Only those asked for by id come with their value.
      parameters: [*letterID, *through, *processor, *cause, *from, *to, {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}]
      responses:
        <<: *keyed
        "200":
          description: The first that match.
          content:
            application/json:
              schema: {type: object, required: [letters, total, last], properties: {letters: *letters, total: *integer, last: {<<: *int64, description: "The newest id, for through."}}}
  /admin/dlq/replay:
    post: {<<: *settle, operationId: replayDeadLetters, summary: Give dead letters to their processors again}
  /admin/dlq/drop:
    post: {<<: *settle, operationId: dropDeadLetters, summary: Take dead letters off the list}
  /admin/tables/{name}:
    get:
      <<: *operate
      operationId: lookUpTable
      summary: A table's first 50 keys that have a prefix
      parameters: [{name: name, in: path, required: true, schema: *string}, {name: prefix, in: query, schema: *string}]
      responses:
        <<: [*keyed, *found]
        "200":
          description: Values are spelt for people.
          content: {application/json: {schema: {type: object, required: [rows], properties: {rows: {type: array, items: {type: object, required: [key, value], properties: {key: *string, value: *string}}}}}}}

components:
  securitySchemes:
    serviceKey: {type: http, scheme: bearer, description: "--api-key. It may do everything."}
  responses:
    BadRequest: {description: "An unknown, repeated or bad parameter, a bad body, or a cursor that is damaged or belongs to another reader or feed.", content: *problem}
    Unauthorized: {description: No valid key or token., headers: {WWW-Authenticate: {required: true, schema: *string}}, content: *problem}
    Forbidden: {description: The key or token may not do this., content: *problem}
    NotFound: {description: "It is not there, or the reader may not see it.", content: *problem}
    TooManyRequests: {description: "Over the rate limit, or too many events are being sent at once. Nothing was stored.", headers: *retryAfter, content: *problem}
    Unavailable: {description: "A dependency is down, or state is being restored.", headers: *retryAfter, content: *problem}
  schemas:
    Problem:
      description: An error, as RFC 9457 spells it.
      type: object
      required: [status, title, detail]
      properties:
        status: *integer
        title: *string
        detail: *string
        errors: {type: array, description: The events at fault., items: {type: object, required: [index, field, cause], properties: {index: *integer, field: *string, cause: *string}}}
    Settings:
      type: object
      required: [overrides, inForce]
      properties:
        overrides: {<<: *stringMap, description: What replaces the flags of every instance.}
        inForce: {<<: *stringMap, description: "This instance's values now, which are tighter while fan-out lags."}
    InstanceStatus:
      type: object
      required: [name, url, roles, ready, generation, services, settings, groups]
      properties:
        name: *string
        url: *string
        roles: *strings
        ready: *boolean
        generation: *integer
        services: {<<: *stringMap, description: "ok, or the error, for kafka and each other service."}
        behind: {<<: *strings, description: "The features that have yet to catch up. Their routes answer 503."}
        warnings: {<<: *strings, description: "What is wrong with the topics, each with its fix."}
        settings: {$ref: "#/components/schemas/Settings"}
        groups: *groups
        building: *groups
        audit: {$ref: "#/components/schemas/Audit"}
    GroupStatus:
      description: lag covers the whole group, and the rest this instance's share.
      type: object
      required: [group, state, partitions, lag, pending, handled, retried, dead]
      properties:
        group: *string
        state: {type: string, enum: [running, restoring, held, standby]}
        cause: *string
        partitions: {type: array, items: *integer}
        lag: *int64
        pending: *int64
        handled: *int64
        retried: *int64
        dead: *int64
    Audit:
      type: object
      required: [at, compared, records, differences]
      properties: {at: *time, compared: *integer, records: *int64, differences: {type: array, items: {type: object, properties: *balanceFields}}}
    DeadLetter:
      type: object
      required: [id, version, processor, generation, time, cause, attempts, topic, partition, offset, key, value, text]
      properties:
        id: *int64
        version: *integer
        processor: *string
        generation: *integer
        run: *integer
        time: *time
        cause: *string
        attempts: *integer
        topic: *string
        partition: *integer
        offset: *int64
        timestamp: *time
        timer: *string
        key: *bytes
        value: *bytes
        headers: {type: array, items: {type: object, required: [key, value], properties: {key: *string, value: *bytes}}}
        truncated: *boolean
        text: {type: string, description: "The value, spelt for people."}

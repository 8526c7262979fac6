# Served as JSON at /openapi.json, without x-anchors. internal/server/openapi_test.go holds it against a running server.
openapi: 3.1.0
info:
  title: Freshet
  version: "1"
  description: >-
    An activity-feed engine. A feed depends only on the set of accepted events, and a page that cannot be right is a 503.
    Each operation's x-access says what it asks of its caller: public, read, ingest or service. A GET also answers HEAD.
    A query parameter that an operation does not list is a 400, and so is one that is given twice and is not an array.
    Answers may gain members. Escape an id in a path as one segment.
servers: [{url: /}]
tags: [{name: events}, {name: feeds}, {name: webhooks}, {name: ranking}, {name: operations}]

x-anchors:
  - &string {type: string}
  - &integer {type: integer}
  - &int64 {type: integer, format: int64}
  - &number {type: number}
  - &boolean {type: boolean}
  - &time {type: string, format: date-time}
  - &bytes {type: string, contentEncoding: base64}
  - &strings {type: array, items: *string}
  - &stringMap {type: object, additionalProperties: *string}
  - &next {type: [string, "null"], description: "Pass it as cursor for the next page. It is null at the end."}
  - &givenID {type: [string, integer], description: "Up to 512 bytes without control characters. An integer is read as its digits."}
  - &counts {$ref: "#/components/schemas/Counts"}

  - &public {x-access: public, security: []}
  - &read {x-access: read, security: [{serviceKey: []}, {readKey: []}, {userToken: []}], tags: [feeds]}
  - &ingest {x-access: ingest, security: [{serviceKey: []}, {ingestKey: []}]}
  - &service {x-access: service, security: [{serviceKey: []}]}
  - &operate {<<: *service, tags: [operations]}
  - &rank {<<: *service, tags: [ranking]}
  - &hook {<<: *service, tags: [webhooks]}

  - &problem {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  - &retryAfter {Retry-After: {description: Seconds to wait., required: true, schema: *integer}}
  - &location {Location: {description: Where to look it up., required: true, schema: *string}}
  - &open {"400": {$ref: "#/components/responses/BadRequest"}}
  - &keyed
    <<: *open
    "401": {$ref: "#/components/responses/Unauthorized"}
    "403": {$ref: "#/components/responses/Forbidden"}
    "429": {$ref: "#/components/responses/TooManyRequests"}
    "503": {$ref: "#/components/responses/Unavailable"}
  - &found {"404": {$ref: "#/components/responses/NotFound"}}
  - &forApps {<<: *keyed, "421": {$ref: "#/components/responses/Misdirected"}}
  - &paged {<<: *forApps, "410": {$ref: "#/components/responses/Gone"}}
  - &refusable {<<: *keyed, "413": {$ref: "#/components/responses/TooLarge"}, "422": {$ref: "#/components/responses/Invalid"}}
  - &page {<<: *paged, "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}}
  - &word {description: It is so., content: {application/json: {schema: {type: object, required: [status], properties: {status: {type: string, enum: [ok, ready, synced]}}}}}}
  - &webhook {description: The webhook., content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}}
  - &settings {description: The settings., content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
  - &draft {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/WebhookDraft"}}}}

  - &id {$ref: "#/components/parameters/id"}
  - &user {$ref: "#/components/parameters/userId"}
  - &cursor {$ref: "#/components/parameters/cursor"}
  - &limit {$ref: "#/components/parameters/limit"}
  - &rows {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
  - &period {name: period, in: query, schema: *string, description: "A past hour or day in UTC, such as 2030-01-31T09 or 2030-01-31, or what a reconciliation returned. The default is the present list."}
  - &letterID {name: id, in: query, schema: {type: array, items: *int64}, description: Only these.}
  - &through {name: through, in: query, schema: *int64, description: Only up to this id.}
  - &processor {name: processor, in: query, schema: *string}
  - &cause {name: cause, in: query, schema: *string, description: "A part of the cause, in any letter case."}
  - &from {name: from, in: query, schema: *time, description: Included.}
  - &to {name: to, in: query, schema: *time, description: Not included.}
  - &all {name: all, in: query, schema: *boolean, description: Must be true if no filter is given.}

  - &accounts
    <<: *read
    parameters: [*id, *user, *cursor, *limit]
    description: In byte order. An end user may read only their own list.
    responses:
      <<: [*paged, *found]
      "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/AccountPage"}}}}
  - &decide
    <<: *rank
    parameters: [*id]
    responses:
      <<: [*keyed, *found]
      "200":
        description: The decision shows on every instance.
        content: {application/json: {schema: {type: object, required: [objectId, state], properties: {objectId: *string, state: {type: string, enum: [approved, rejected]}}}}}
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

  - &eventFields
    activityId: *string
    actorId: *string
    verb: *string
    objectId: *string
    objectType: {type: string, enum: [post, comment, share, account, tag, scope]}
    targetId: *string
    publishAt: *time
    visibility: {type: string, enum: [public, unlisted, followers, private]}
    content: *string
    tags: *strings
    scope: *string
    meta: {type: object}
    embedding: {type: array, items: *number}
  - &postFields
    <<: *eventFields
    totals: {type: object, required: [like, comment, share], properties: {like: *integer, comment: *integer, share: *integer}}
    viewer: {type: object, required: [liked, shared], properties: {liked: *boolean, shared: *boolean}}
  - &eventRequired [activityId, actorId, verb, publishAt]
  - &countFields {like: *integer, comment: *integer, share: *integer, uv: *integer}
  - &tally {type: object, required: [count, xor], properties: {count: *int64, xor: {type: string, description: "The XOR of the records' ids, in decimal."}}}
  - &balanceFields {stream: *string, group: *string, window: *time, emitted: *tally, consumed: *tally}
  - &groups {type: array, items: {$ref: "#/components/schemas/GroupStatus"}}
  - &letters {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
  - &entries {type: array, items: {$ref: "#/components/schemas/Entry"}}
  - &stepFields {progress: *string, error: *string}
  - &activities {schema: {type: [object, array], description: "ActivityStreams 2.0: activities, objects or a collection."}}

paths:
  /events:
    post:
      <<: *ingest
      tags: [events]
      operationId: postEvents
      summary: Store events
      description: All are stored, or if any is invalid none. Up to 16 MiB and 10,000 events. Moderation verbs need the service key.
      parameters:
        - {name: wait, in: query, schema: {type: string, enum: ["true", "false", own]}, description: "true waits until these and all earlier events show on every read. own does not wait for the slow lane."}
        - {name: lane, in: query, schema: {type: string, enum: [live, bulk], default: live}, description: A bulk request waits until the pipeline has room.}
        - {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 512}, description: "With it, sending the same events again changes nothing even if they have no ids."}
        - {name: traceparent, in: header, schema: *string, description: "W3C Trace Context, passed on to processors with tracestate."}
      requestBody:
        required: true
        content:
          application/json: {schema: {oneOf: [{$ref: "#/components/schemas/NewEvent"}, {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/NewEvent"}}]}}
          application/jsonl: {schema: {$ref: "#/components/schemas/NewEvent"}}
          application/activity+json: *activities
          application/ld+json: *activities
      responses:
        <<: [*forApps, *refusable]
        "200": {description: The events show on every read., content: &receipt {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        "202": {description: Kafka has acknowledged every event., content: *receipt}
        "408": {description: "The body came too slowly, and nothing was stored.", content: *problem}
  /admin/sync:
    post: {<<: *service, tags: [events], operationId: sync, summary: Wait until all events so far show on every ready instance, responses: {<<: *keyed, "200": *word}}
  /admin/export:
    get:
      <<: *service
      tags: [events]
      operationId: exportLog
      summary: Read the log
      parameters: [{name: actorId, in: query, schema: *string, description: "Only this account's events. The default is everyone's."}]
      responses:
        <<: *keyed
        "200": {description: "One event on each line. If it cannot be finished, the connection is broken.", content: {application/jsonl: {schema: {$ref: "#/components/schemas/Event"}}}}

  /feed/timeline:
    get:
      <<: *read
      operationId: getTimeline
      summary: Posts and shares of a reader and of those whom the reader follows
      description: Newest first. It needs a reader.
      parameters: [*user, *cursor, *limit, {name: since, in: query, schema: *string, description: "A page's refresh token: only what has reached the reader since."}]
      responses: *page
  /feed/profile:
    get: {<<: *read, operationId: getProfile, summary: One account's posts and shares, parameters: [{name: actorId, in: query, required: true, schema: *string}, *user, *cursor, *limit], responses: *page}
  /feed/rank:
    get:
      <<: *read
      operationId: getHotList
      summary: The hot list
      parameters:
        - {name: scope, in: query, schema: *string, description: The default is the global list.}
        - {name: perAuthor, in: query, schema: {type: integer, minimum: 1, maximum: 1000}, description: The most posts of one author.}
        - *user
        - *cursor
        - *limit
      responses: *page
  /feed/reco:
    get: {<<: *read, operationId: getRecommendations, summary: Recommendations, description: It needs a reader., parameters: [*user, *cursor, *limit], responses: *page}
  /search:
    get: {<<: *read, operationId: search, summary: Posts by their text and tags, parameters: [{name: q, in: query, required: true, schema: *string}, *user, *cursor, *limit], responses: *page}
  /posts/{id}:
    get:
      <<: *read
      operationId: getPost
      summary: One post
      parameters: [*id, *user]
      responses: {<<: [*forApps, *found], "200": {description: The post., content: {application/json: {schema: {$ref: "#/components/schemas/Entry"}}}}}
  /posts/{id}/comments:
    get: {<<: *read, operationId: getComments, summary: "A post's comments, oldest first", parameters: [*id, *user, *cursor, *limit], responses: {<<: [*page, *found]}}
  /users/{id}/followers:
    get: {<<: *accounts, operationId: getFollowers, summary: Who follows an account}
  /users/{id}/following:
    get: {<<: *accounts, operationId: getFollowing, summary: Whom an account follows}

  /webhooks:
    post:
      <<: *hook
      operationId: createWebhook
      summary: Register a webhook
      description: It needs url, which must answer a delivery of type webhook.verify with a 2xx. The answer has the secret.
      requestBody: *draft
      responses: {<<: *refusable, "201": {<<: *webhook, headers: *location}}
    get:
      <<: *hook
      operationId: listWebhooks
      summary: List webhooks
      parameters: [{name: ownerId, in: query, schema: *string}, *cursor, *limit]
      responses:
        <<: *keyed
        "200":
          description: A page.
          content: {application/json: {schema: {type: object, required: [webhooks, cursor], properties: {webhooks: {type: array, items: {$ref: "#/components/schemas/Webhook"}}, cursor: *next}}}}
  /webhooks/{id}:
    get: {<<: *hook, operationId: getWebhook, summary: One webhook, parameters: [*id], responses: {<<: [*keyed, *found], "200": *webhook}}
    patch: {<<: *hook, operationId: updateWebhook, summary: Change the members that are given, parameters: [*id], requestBody: *draft, responses: {<<: [*refusable, *found], "200": *webhook}}
    delete: {<<: *hook, operationId: deleteWebhook, summary: Delete a webhook, parameters: [*id], responses: {<<: [*keyed, *found], "204": {description: It is gone.}}}
  /webhooks/{id}/rotate:
    post: {<<: *hook, operationId: rotateWebhookSecret, summary: Get a new secret, parameters: [*id], responses: {<<: [*keyed, *found], "200": *webhook}}
  /webhooks/{id}/attempts:
    get:
      <<: *hook
      operationId: listWebhookAttempts
      summary: The last 50 attempts at delivery
      parameters: [*id]
      responses:
        <<: [*keyed, *found]
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: object
                required: [attempts, delivered, retrying]
                properties:
                  delivered: *int64
                  retrying: *integer
                  attempts:
                    type: array
                    items:
                      type: object
                      required: [messageId, at, durationMs]
                      properties: {messageId: *string, activityId: *string, jobId: *string, at: *time, durationMs: *integer, status: *integer, error: *string}
  /webhooks/{id}/replay:
    post:
      <<: *hook
      operationId: replayWebhook
      summary: Deliver again what was logged for delivery in a window
      description: from is included, and to is not. The window must not end in the future.
      parameters: [*id]
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [from, to], additionalProperties: false, properties: {from: *time, to: *time}}}}}
      responses:
        <<: [*refusable, *found]
        "202": {description: The job is open., headers: *location, content: {application/json: {schema: {type: object, required: [jobId], properties: {jobId: *string}}}}}
        "409": {description: Another job runs for this webhook., content: *problem}
  /webhooks/{id}/replays:
    get:
      <<: *hook
      operationId: listReplayJobs
      summary: A webhook's replays
      parameters: [*id]
      responses:
        <<: [*keyed, *found]
        "200":
          description: The 50 that were last at work, the latest first.
          content:
            application/json:
              schema: {type: object, required: [replays, total], properties: {total: *integer, replays: {type: array, items: {$ref: "#/components/schemas/ReplayJob"}}}}
  /replays/{id}:
    get:
      <<: *hook
      operationId: getReplayJob
      summary: A replay's progress
      parameters: [*id]
      responses: {<<: [*keyed, *found], "200": {description: The job., content: {application/json: {schema: {$ref: "#/components/schemas/ReplayJob"}}}}}

  /admin/reviews:
    get:
      <<: *rank
      operationId: listReviews
      summary: Posts that anti-cheat has frozen, or that have been decided on
      parameters: [{name: state, in: query, schema: {type: string, enum: [frozen, approved, rejected], default: frozen}}, *rows]
      responses:
        <<: *keyed
        "200":
          description: The most suspect first.
          content:
            application/json:
              schema:
                type: object
                required: [reviews, total]
                properties:
                  total: *integer
                  reviews:
                    type: array
                    items: {type: object, required: [post, state, counts, suspects], properties: {post: {$ref: "#/components/schemas/Event"}, state: *string, counts: *counts, suspects: *integer}}
  /admin/reviews/{id}/approve:
    post: {<<: *decide, operationId: approvePost, summary: Let a post into the hot lists}
  /admin/reviews/{id}/reject:
    post: {<<: *decide, operationId: rejectPost, summary: Keep a post out of the hot lists}
  /admin/stats:
    get:
      <<: *rank
      operationId: getStats
      summary: Sums over the hot list
      parameters: [{name: by, in: query, schema: {type: string, enum: [scope, tag, author, hour, day], default: scope}}, *period, *rows]
      responses:
        <<: *keyed
        "200":
          description: Times come newest first, and other keys hottest first.
          content:
            application/json:
              schema:
                type: object
                required: [buckets, total]
                properties:
                  total: *integer
                  buckets:
                    type: array
                    items: {type: object, required: [key, posts, frozen, hotScore, counts], properties: {key: *string, posts: *integer, frozen: *integer, hotScore: *number, counts: *counts}}
  /admin/scores:
    get:
      <<: *rank
      operationId: getScores
      summary: The global hot list's scores, now or in the past
      parameters: [*period, *rows]
      responses:
        <<: *keyed
        "200":
          description: Best first.
          content: {application/json: {schema: {type: object, required: [scores, total], properties: {total: *integer, scores: {type: array, items: {$ref: "#/components/schemas/Score"}}}}}}
  /admin/reconcile:
    post:
      <<: *rank
      operationId: reconcile
      summary: Recount the listed posts, and store their scores
      responses:
        <<: *keyed
        "200":
          description: What was recounted.
          content: {application/json: {schema: {type: object, required: [checked, corrected, period], properties: {checked: *integer, corrected: *integer, period: *string}}}}
  /admin/experiments:
    get:
      <<: *rank
      operationId: getExperiments
      summary: How each variant of recommendations is doing
      responses:
        <<: *keyed
        "200":
          description: The variants.
          content: {application/json: {schema: {type: object, required: [variants], properties: {variants: {type: array, items: {$ref: "#/components/schemas/Variant"}}}}}}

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
  /admin/settings:
    get: {<<: *operate, operationId: getSettings, summary: The settings of fan-out, responses: {<<: *keyed, "200": *settings}}
    patch:
      <<: *operate
      operationId: changeSettings
      summary: Replace flags on every instance
      description: null gives a flag back.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {push-limit: &setting {type: [integer, string, "null"]}, push-rate: *setting, pull-percent: *setting, active-window: {type: [string, "null"], examples: [24h]}}
      responses: {<<: *keyed, "200": *settings}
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
  /admin/region:
    get:
      <<: *operate
      operationId: getRegion
      summary: How this region stands towards the other
      description: This route and those below it are there only with --region.
      responses:
        <<: *keyed
        "200": &region
          description: down says why the mirrored topics are not being read. stale is set until the rebuild for an overturned event has finished.
          content:
            application/json:
              schema: {type: object, required: [region, peer, relays, stale], properties: {region: *string, peer: *string, down: *string, relays: *groups, stale: *boolean}}
  /admin/region/sync:
    post: {<<: *operate, operationId: syncRegion, summary: Wait until all that has been mirrored shows on this instance, responses: {<<: *keyed, "200": *region}}
  /admin/region/failover:
    post:
      <<: *hook
      operationId: failOver
      summary: Make this region the home of some webhooks, or of all
      requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false, properties: {all: *boolean, webhookIds: {type: array, items: *string}}}}}}
      responses:
        <<: [*refusable, *found]
        "200":
          description: The webhooks that moved. Post this to the old home to fail back.
          content: {application/json: {schema: {type: object, required: [webhookIds], properties: {webhookIds: {type: array, items: *string}}}}}
  /admin/replay:
    post:
      <<: *operate
      operationId: replaySinks
      summary: Repair Redis and the index for a window of time
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [to]
              additionalProperties: false
              properties:
                from: *time
                to: *time
                into: {type: array, items: {type: string, enum: [redis, search]}, description: The default is both.}
                rate: {type: integer, minimum: 0, default: 10000, description: Documents or cached entries in a second.}
      responses:
        <<: *keyed
        "200":
          description: Lines of progress. The last has the result or the error.
          content:
            application/x-ndjson:
              schema: {type: object, properties: {<<: *stepFields, result: {type: object, required: [documents, entries], properties: {documents: *integer, entries: *integer}}}}
  /admin/verify:
    post:
      <<: *operate
      operationId: verify
      summary: Compare feeds and hot lists with the plain query
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {sample: {type: integer, minimum: 0, description: "How many readers, or 0 for all."}, repair: *boolean}}
      responses:
        <<: *keyed
        "200":
          description: Lines of progress. The last has the result or the error.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  <<: *stepFields
                  result:
                    type: object
                    required: [readers, cached, entries, hotPosts, different, differences]
                    properties: {readers: *integer, cached: *integer, entries: *integer, hotPosts: *integer, different: *integer, differences: *strings}
  /admin/audit:
    post:
      <<: *operate
      operationId: runAudit
      summary: Compare what each group has emitted with what the next has consumed
      responses: {<<: *keyed, "200": {description: The outcome., content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}}
    get:
      <<: *operate
      operationId: getAudit
      summary: The findings that were stored in an hour
      parameters: [{name: period, in: query, schema: *string, description: "An hour in UTC, such as 2030-01-31T09. The default is the present one."}]
      responses:
        <<: *keyed
        "200":
          description: The findings.
          content:
            application/json:
              schema: {type: object, required: [findings], properties: {findings: {type: array, items: {type: object, properties: {<<: *balanceFields, place: *integer, even: *boolean}}}}}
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
  /admin/trace:
    get:
      <<: *operate
      operationId: trace
      summary: How far an event has got
      parameters: [{name: activityId, in: query, required: true, schema: *string}]
      responses:
        <<: *keyed
        "200":
          description: Its stages, and the dead letters that name it.
          content:
            application/json:
              schema:
                type: object
                required: [stages, letters]
                properties:
                  stages: {type: array, items: {type: object, required: [group, reached, detail], properties: {group: *string, reached: *boolean, detail: *string}}}
                  letters: *letters
  /admin/explain:
    get:
      <<: *operate
      operationId: explain
      summary: Why a post is or is not in a reader's timeline
      parameters: [{name: userId, in: query, required: true, schema: *string}, {name: objectId, in: query, required: true, schema: *string}]
      responses:
        <<: *keyed
        "200":
          description: The reasons.
          content: {application/json: {schema: {type: object, required: [visible, inTimeline, reasons], properties: {visible: *boolean, inTimeline: *boolean, reasons: *strings}}}}

components:
  securitySchemes:
    serviceKey: {type: http, scheme: bearer, description: "--api-key. It may do everything."}
    ingestKey: {type: http, scheme: bearer, description: "--ingest-key. It may only post events."}
    readKey: {type: http, scheme: bearer, description: "--read-key. It may read as any reader."}
    userToken: {type: http, scheme: bearer, bearerFormat: JWT, description: "An end user's token, with exp. The reader is its sub."}
  parameters:
    id: {name: id, in: path, required: true, schema: *string}
    userId: {name: userId, in: query, schema: *string, description: "The reader. With an end user's token it is that user. Without a reader, only public and unlisted posts show."}
    cursor: {name: cursor, in: query, schema: *string, description: The cursor of the page before.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
  responses:
    BadRequest: {description: "An unknown, repeated or bad parameter, a bad body, or a cursor that is damaged or belongs to another reader or feed.", content: *problem}
    Unauthorized: {description: No valid key or token., headers: {WWW-Authenticate: {required: true, schema: *string}}, content: *problem}
    Forbidden: {description: The key or token may not do this., content: *problem}
    NotFound: {description: "It is not there, or the reader may not see it.", content: *problem}
    Gone: {description: The cursor or refresh token has expired., content: *problem}
    TooLarge: {description: The body is over a limit., content: *problem}
    Misdirected: {description: This instance does not have the role api., content: *problem}
    Invalid: {description: "The body is invalid, and nothing was stored.", content: *problem}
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
    NewEvent:
      description: An event as it is sent.
      type: object
      required: [actorId, verb]
      additionalProperties: false
      properties:
        <<: *eventFields
        activityId: {<<: *givenID, description: "The idempotency key, unique across verbs. It is generated if absent."}
        actorId: *givenID
        objectId: {<<: *givenID, description: "A post's id, which for post defaults to activityId, or an account's."}
        objectType:
          type: string
          description: >-
            What objectId names, in any letter case: post, comment, share, account, tag or scope. It must suit the verb. An edit,
            delete, hide or unhide needs it if things of two types have that id.
          examples: [post]
        targetId: *givenID
        verb:
          type: string
          description: >-
            In any letter case: post, edit, delete, comment, view or erase; follow, block, mute, like, share, protect, hide or suspend,
            each also with un in front; or an app's own, which begins with x-.
          examples: [post]
        publishAt: {type: [string, number], description: "RFC 3339, or a Unix time in seconds or milliseconds. The default is the time of receipt, and it may be at most 5 minutes later."}
        visibility: {type: string, description: "In any letter case: public, or on post and edit also unlisted, followers or private.", examples: [public]}
    Receipt:
      type: object
      required: [accepted]
      properties: {accepted: *integer, skipped: {type: integer, description: ActivityStreams activities that a feed has no use for.}}
    Event: {type: object, required: *eventRequired, properties: *eventFields}
    Entry:
      description: A post, share or comment, as last edited. A share has the totals of its post, and a comment has none.
      type: object
      required: *eventRequired
      properties:
        <<: *postFields
        object: {description: The post of a share., type: object, required: *eventRequired, properties: *postFields}
        hotScore: {type: number, description: In a hot list.}
        counts: *counts
        score: {type: number, description: In recommendations.}
        reasons: {<<: *strings, description: In recommendations.}
    Counts: {description: Distinct accounts other than the author. uv counts viewers., type: object, required: [like, comment, share, uv], properties: *countFields}
    Page:
      description: Every page but the last is full.
      type: object
      required: [entries, cursor]
      properties:
        entries: *entries
        cursor: *next
        refresh: {type: string, description: "On a timeline's first page: the token for since."}
        suggested: {<<: *entries, description: "On a timeline's first page, if it is short: hot and recent public posts."}
        variant: {type: string, description: "In recommendations: the reader's variant."}
    AccountPage:
      type: object
      required: [entries, count, cursor]
      properties: {entries: {type: array, items: {type: object, required: [userId], properties: {userId: *string}}}, count: *integer, cursor: *next}
    Rules:
      description: Each rule that is given must match. Without visibilities, only public posts go out.
      type: object
      additionalProperties: false
      properties: {actorIds: *strings, verbs: *strings, tags: *strings, visibilities: *strings}
    WebhookDraft:
      type: object
      additionalProperties: false
      properties: {url: *string, ownerId: *string, rules: {$ref: "#/components/schemas/Rules"}, enabled: *boolean}
    Webhook:
      type: object
      required: [webhookId, url, rules, createdAt, enabled]
      properties:
        webhookId: *string
        secret: {type: string, description: "Only after creation and rotation. It signs deliveries, as Standard Webhooks specifies."}
        url: *string
        ownerId: *string
        rules: {$ref: "#/components/schemas/Rules"}
        createdAt: *time
        enabled: *boolean
        disabledReason: *string
        home: {type: string, description: The region that delivers it live.}
    ReplayJob:
      type: object
      required: [jobId, webhookId, state, delivered, from, to, reached, heartbeatAt]
      properties:
        jobId: *string
        webhookId: *string
        state: {type: string, enum: [OPEN, STARTED, ONGOING, COMPLETED, FAILED]}
        delivered: *int64
        from: *time
        to: *time
        reached: *time
        worker: *string
        heartbeatAt: *time
        error: *string
    Score:
      type: object
      required: [place, objectId, actorId, publishAt, hotScore, engagement, like, comment, share, uv, frozen]
      properties: {<<: *countFields, place: *integer, objectId: *string, actorId: *string, scope: *string, publishAt: *time, hotScore: *number, engagement: *number, frozen: *boolean}
    Variant:
      type: object
      required: [name, share, weights, readers, exposures, engagements, rate, confidenceInterval]
      properties:
        name: *string
        share: *number
        weights: {type: object, additionalProperties: *number}
        readers: *int64
        exposures: *int64
        engagements: *int64
        rate: *number
        confidenceInterval: {type: array, items: *number, minItems: 2, maxItems: 2, description: "The rate's, at 95%."}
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
        services: {<<: *stringMap, description: "ok, or the error, for kafka, redis and search."}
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

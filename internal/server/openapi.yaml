# Merged into /openapi.json. openapi_test.go holds the whole against a running server.
info:
  title: Freshet
  version: "1"
  description: >-
    An activity-feed engine. A feed depends only on the set of accepted events, and a page that cannot be right is a 503.
    Each operation's x-access says what it asks of its caller: public, read, ingest or service. A GET also answers HEAD.
    A query parameter that an operation does not list is a 400, and so is one that is given twice and is not an array.
    Answers may gain members. Escape an id in a path as one segment.
tags: [{name: events}, {name: feeds}, {name: webhooks}, {name: ranking}, {name: operations}]

x-anchors:
  - &number {type: number}
  - &next {type: [string, "null"], description: "Pass it as cursor for the next page. It is null at the end."}
  - &givenID {type: [string, integer], description: "Up to 512 bytes without control characters. An integer is read as its digits."}
  - &counts {$ref: "#/components/schemas/Counts"}
  - &read {x-access: read, security: [{serviceKey: []}, {readKey: []}, {userToken: []}], tags: [feeds]}
  - &ingest {x-access: ingest, security: [{serviceKey: []}, {ingestKey: []}]}
  - &rank {<<: *service, tags: [ranking]}
  - &hook {<<: *service, tags: [webhooks]}
  - &forApps {<<: *keyed, "421": {$ref: "#/components/responses/Misdirected"}}
  - &paged {<<: *forApps, "410": {$ref: "#/components/responses/Gone"}}
  - &refusable {<<: *keyed, "413": {$ref: "#/components/responses/TooLarge"}, "422": {$ref: "#/components/responses/Invalid"}}
  - &page {<<: *paged, "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}}
  - &settings {description: The settings., content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}}
  - &id {$ref: "#/components/parameters/id"}
  - &user {$ref: "#/components/parameters/userId"}
  - &cursor {$ref: "#/components/parameters/cursor"}
  - &limit {$ref: "#/components/parameters/limit"}
  - &accounts
    <<: *read
    parameters: [*id, *user, *cursor, *limit]
    description: In byte order. An end user may read only their own list.
    responses:
      <<: [*paged, *found]
      "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/AccountPage"}}}}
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
    ingestKey: {type: http, scheme: bearer, description: "--ingest-key. It may only post events."}
    readKey: {type: http, scheme: bearer, description: "--read-key. It may read as any reader."}
    userToken: {type: http, scheme: bearer, bearerFormat: JWT, description: "An end user's token, with exp. The reader is its sub."}
  parameters:
    id: {name: id, in: path, required: true, schema: *string}
    userId: {name: userId, in: query, schema: *string, description: "The reader. With an end user's token it is that user. Without a reader, only public and unlisted posts show."}
    cursor: {name: cursor, in: query, schema: *string, description: The cursor of the page before.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
  responses:
    Gone: {description: The cursor or refresh token has expired., content: *problem}
    TooLarge: {description: The body is over a limit., content: *problem}
    Misdirected: {description: This instance does not have the role api., content: *problem}
    Invalid: {description: "The body is invalid, and nothing was stored.", content: *problem}
  schemas:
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

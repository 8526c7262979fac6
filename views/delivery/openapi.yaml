# Merged into /openapi.json. It uses anchors of topology/app/openapi.yaml and internal/server/openapi.yaml.

x-anchors:
  - &location {Location: {description: Where to look it up., required: true, schema: *string}}
  - &webhook {description: The webhook., content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}}
  - &draft {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/WebhookDraft"}}}}

paths:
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

components:
  schemas:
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

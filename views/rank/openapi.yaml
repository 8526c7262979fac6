# Merged into /openapi.json. It uses anchors of topology/app/openapi.yaml and internal/server/openapi.yaml.

x-anchors:
  - &rows {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
  - &period {name: period, in: query, schema: *string, description: "A past hour or day in UTC, such as 2030-01-31T09 or 2030-01-31, or what a reconciliation returned. The default is the present list."}
  - &decide
    <<: *rank
    parameters: [*id]
    responses:
      <<: [*keyed, *found]
      "200":
        description: The decision shows on every instance.
        content: {application/json: {schema: {type: object, required: [objectId, state], properties: {objectId: *string, state: {type: string, enum: [approved, rejected]}}}}}

paths:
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

components:
  schemas:
    Score:
      type: object
      required: [place, objectId, actorId, publishAt, hotScore, engagement, like, comment, share, uv, frozen]
      properties: {<<: *countFields, place: *integer, objectId: *string, actorId: *string, scope: *string, publishAt: *time, hotScore: *number, engagement: *number, frozen: *boolean}

# Merged into /openapi.json. It uses anchors of topology/app/openapi.yaml and internal/server/openapi.yaml.

paths:
  /feed/reco:
    get: {<<: *read, operationId: getRecommendations, summary: Recommendations, description: It needs a reader., parameters: [*user, *cursor, *limit], responses: *page}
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

components:
  schemas:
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

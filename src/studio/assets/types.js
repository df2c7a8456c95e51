// What the server sends. Only the type checker reads this file.

/**
 * @typedef {object} Identity
 * @property {boolean} authentication
 * @property {string} [label]
 * @property {"read" | "write" | "admin"} [access]
 */

/**
 * @typedef {object} Namespace
 * @property {string} name
 * @property {"graph" | "external"} source
 * @property {number} vertexCount
 * @property {number} edgeCount
 */

/**
 * @typedef {object} FeedStatus
 * @property {boolean} enabled
 * @property {string} epoch
 * @property {number} head
 * @property {number} oldest
 * @property {string} cursor
 * @property {number} subscriberCount
 * @property {Subscriber[]} [subscribers] For an admin.
 */

/**
 * @typedef {object} Subscriber
 * @property {number} id
 * @property {Record<string, (string | number)[] | boolean>} filter
 * @property {string} [keyLabel]
 * @property {number} lag
 * @property {number} overflows
 */

/**
 * @typedef {object} Change
 * @property {number} seq
 * @property {string} ts
 * @property {string} kind
 * @property {"vertex" | "edge"} element
 * @property {number} id
 * @property {string} [label]
 * @property {string} [key]
 * @property {string} [edgePropertyId]
 * @property {number} [source]
 * @property {number} [target]
 */

/**
 * @typedef {object} Resync
 * @property {number} seq
 * @property {string} ts
 * @property {"resync"} kind
 * @property {string} reason
 * @property {boolean} [idsVoid]
 */

/**
 * @typedef {object} GraphElement
 * @property {string} [label]
 * @property {Record<string, unknown>} properties
 * @property {string} [edgePropertyId]
 * @property {number} [sourceVertex]
 * @property {number} [targetVertex]
 * @property {Record<string, number[]>} [outEdges]
 * @property {Record<string, number[]>} [inEdges]
 */

/**
 * @typedef {object} Profiles
 * @property {{ name: string, reads: { label: string }[] }[]} profiles
 * @property {string} [default]
 * @property {number} head
 */

/**
 * @typedef {object} AuditEvent
 * @property {number} seq
 * @property {string} timestamp
 * @property {string} event_type
 * @property {string} lane
 * @property {string} [sr_id]
 * @property {string} [actor_profile]
 * @property {unknown} [details]
 */

export {};

// The shapes that /api/v1 sends. This file is only for the type checker.

/**
 * @typedef {{name: string | null, admin: boolean, roles: string[], approve: boolean, decidesOwn: boolean,
 *   signIn: "link" | "key",
 *   agents: {id: string, name: string}[]}} Me
 * @typedef {{name: string, url: string | null, connected: boolean, scopes: string[], since?: string}} Account
 * @typedef {Record<string, any>} Schema A JSON Schema from a peer, which may be malformed.
 * @typedef {{name: string, description?: string, inputSchema: Schema, annotations?: Record<string, unknown>,
 *   protocols?: string[], source?: string}} Tool
 *
 * @typedef {{text?: string, data?: unknown, raw?: string, url?: string, filename?: string, mediaType?: string}} Part
 * @typedef {{messageId: string, role: string, parts: Part[], metadata?: Record<string, any>}} Message
 * @typedef {{state: string, timestamp: string, message?: Message}} Status
 * @typedef {{input: number, output: number}} Usage
 * @typedef {{kind?: "approval", id: string, tool: string, arguments: unknown, summary: string, caller?: string,
 *   expires?: string, protocol?: string}} Held
 * @typedef {{kind: "consent", account: string, url?: string | null}} Consent
 * @typedef {{tool: string, approved: boolean, by: string, reason?: string, at: string, call?: string}} Decision
 * @typedef {{task: string, owner: string, agent: string, call: Held, approved: boolean, reason?: string,
 *   at: string}} PastDecision
 * @typedef {{description: string, at: string}} LabelSource
 * @typedef {{caller?: string, memory?: string, untrusted: LabelSource | null, private: LabelSource | null}} Labelled
 * @typedef {{step: string, id?: string, tool?: string, arguments?: unknown, error?: string}} Progress
 * @typedef {{waiting?: Held | Consent, decisions?: Decision[], usage?: Usage, progress?: Progress,
 *   answeredBy?: Record<string, string>, canceledBy?: string}} Metadata
 * @typedef {{id: string, contextId: string, status: Status, owner?: string, agent?: string, history?: Message[],
 *   artifacts?: {parts: Part[]}[], metadata?: Metadata, mayDecide?: boolean}} Task
 * @typedef {{tasks: Task[], nextPageToken?: string, total?: number}} TaskPage
 * @typedef {{task?: Task, statusUpdate?: {status: Status, metadata?: Metadata},
 *   artifactUpdate?: {artifact: {parts: Part[]}, append?: boolean}}} StreamEvent
 * @typedef {{text?: string, data?: unknown, decline?: boolean, question?: string}} Answer
 *
 * @typedef {{at: number, level: string, text: string}} Log
 * @typedef {{path: string, kind: string, name: string, started: number, ended?: number, input?: string,
 *   output?: string, error?: {kind: string, message: string}, usage?: Usage, logs?: Log[],
 *   mayHaveTakenEffect?: boolean}} Step
 *
 * @typedef {{name: string, kind: string, ready: boolean, tools: number, error?: string, protocols?: string[],
 *   lastError?: {at: number, tool: string, message: string}, changes?: number, lock?: boolean,
 *   confinement?: "grants" | "default" | "none", denials?: Denial[], awaitsAccount?: boolean}} Source
 * @typedef {{digest: string, changes: {tool: string, protocol: string, change: "added" | "changed" | "removed",
 *   diff: string}[]}} Changes
 * @typedef {{at: number, calls: number, errors: number, millis: number, maxMillis: number}} Bucket
 * @typedef {{version: string, started: number, agents: {id: string, name: string, model?: string}[],
 *   callers: {name: string, roles: string[], admin: boolean, calls: number}[], sources: Source[],
 *   tasks: Record<string, number>, interval: number, activity: Record<string, Bucket[]>,
 *   models: {name: string, ready: boolean, error?: string}[],
 *   reloadFailure?: {at: number, message: string}}} Overview
 *
 * @typedef {{calls: number, turns: number, failures: number, millis: number, inputTokens: number,
 *   outputTokens: number, cachedTokens: number}} UsageSums
 * @typedef {UsageSums & Partial<Record<"caller" | "tool" | "model" | "day" | "failure", string | null>>} UsageRow
 * @typedef {{since: string, until: string, by: string[], rows: UsageRow[], truncated: boolean}} UsageReport
 *
 * @typedef {{interface: string, grant: string | null, granted: boolean}} Import
 * @typedef {{at: number, message: string, line?: string, replaces?: boolean, granted?: boolean}} Denial
 * @typedef {{name: string, kind: string, source: string, digest?: string, error?: string, tools: string[],
 *   imports: Import[], allow: Record<string, unknown>, denials: Denial[]}} Plugin
 */

/**
 * What a page is given.
 * @typedef {object} Visit
 * @property {Me} me
 * @property {string[]} path The parts of the address after the page's name.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the user leaves the page.
 * @property {AbortSignal} session Aborts when the user is signed out.
 * @property {() => void} switchUser Signs out, and comes back to this address after the next sign-in.
 */

export {};

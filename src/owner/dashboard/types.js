// The JSON of the control orders, and what a view is. Only the type checker reads this file.

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} local_url
 * @property {{state: string, address?: string, cause?: string}} tunnel
 * @property {string} owner
 * @property {string} workspace
 * @property {string} policy
 * @property {string | null} policy_fault
 * @property {string} sandbox
 * @property {boolean} paused
 *
 * @typedef {object} ApprovalRequest
 * @property {number} id
 * @property {string} chat
 * @property {string} tool
 * @property {string} summary
 * @property {string} detail
 * @property {string[]} reasons
 * @property {string[]} once_allows
 * @property {string[]} chat_allows
 * @property {string[]} always_allows
 *
 * @typedef {object} Chat
 * @property {string} id
 * @property {string} name
 * @property {string | null} folder
 * @property {string} entrance
 * @property {string} began
 * @property {string} last_active
 *
 * @typedef {object} Job
 * @property {number} id
 * @property {string} chat
 * @property {string} command
 * @property {string} folder
 * @property {string} started
 * @property {boolean} sandboxed
 * @property {number | null} exit
 * @property {string | null} remark
 *
 * @typedef {object} Call
 * @property {string} id
 * @property {string} time
 * @property {string} tool
 * @property {string} summary
 * @property {string} decision
 * @property {string | null} outcome
 * @property {boolean} by_owner
 * @property {Job | null} job
 *
 * @typedef {object} Change
 * @property {number} id
 * @property {string} time
 * @property {string} tool
 * @property {string} summary
 * @property {boolean} by_owner
 * @property {number[]} undoes
 * @property {boolean} undone
 * @property {boolean} reversible
 * @property {string | null} doubt
 *
 * @typedef {({kind: "call"} & Call) | ({kind: "change"} & Change)} Row
 *
 * @typedef {object} Timeline
 * @property {Row[]} rows
 * @property {boolean} has_earlier
 * @property {number[]} undone
 * @property {number | null} last_change
 * @property {Job[]} followed
 *
 * @typedef {object} LogPiece
 * @property {Job} job
 * @property {number} start
 * @property {number} end
 * @property {string} text
 * @property {string} draft
 * @property {string | null} screen
 *
 * @typedef {{heading: string, hunks: string, changes: number[], remark: string | null}} FileDiff
 *
 * @typedef {object} DiffPage
 * @property {string | null} chat
 * @property {Change | null} change
 * @property {number | null} last
 * @property {{files: FileDiff[], total: number, remarks: string[]}} review
 *
 * @typedef {{id: number, allows: string}} Grant
 *
 * @typedef {object} News
 * @property {string} stamp
 * @property {Status} status
 * @property {Record<string, string | boolean>} policy
 * @property {ApprovalRequest[]} requests
 * @property {Grant[]} grants
 * @property {Chat[]} chats
 * @property {number} more_chats
 * @property {Job[]} running
 * @property {{id: number, is_secret: boolean}[]} prompts
 * @property {Timeline | null} timeline
 * @property {LogPiece | null} log
 * @property {string[]} faults
 */

/**
 * What the page's main part shows.
 * @typedef {{view: "welcome" | "running" | "grants" | "server"}
 *   | {view: "chat" | "net", chat: string}
 *   | {view: "change", chat: string, id: number}
 *   | {view: "command", chat: string, id: number, command: string}} Route
 *
 * On a narrow screen, only one of these is in sight.
 * @typedef {"view" | "chats" | "requests"} Pane
 *
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(news: News) => void | Promise<void>} update Its `timeline` and `log` may be absent.
 * @property {() => object} [wants] The `timeline` or `log` that the next news is to bring.
 * @property {() => void} [tick] Catches up with what was held back while the view was in use.
 * @property {() => void} [leave]
 * @property {() => void} [enter]
 */

export {};

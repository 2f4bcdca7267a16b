// Generated from proto/ by scripts/generate-from-protos.py.

/** The request and the response of each unary RPC. */
export interface Methods {
  /** Opens a call, and looks the caller up. */
  "CallService/StartCall": [StartCallRequest, StartCallResponse];
  /** Takes in what was said and done since the last turn, and returns the prompt to answer from. */
  "CallService/AddTurn": [AddTurnRequest, AddTurnResponse];
  /** Changes what is not a message: identity, consent, pins, facts, fields, payment mode. */
  "CallService/UpdateCall": [UpdateCallRequest, UpdateCallResponse];
  /** Runs one of the memory tools, for a client that calls the model itself. The agent needs `memory_tools`. */
  "CallService/RunMemoryTool": [RunMemoryToolRequest, RunMemoryToolResponse];
  /** Reads a call's memory, and a brief for whoever takes it over. */
  "CallService/GetCall": [GetCallRequest, GetCallResponse];
  /** Ends a call: writes its record, updates the caller's profile, and deletes the transcript. */
  "CallService/EndCall": [EndCallRequest, EndCallResponse];
  /** Deletes a person's profile and records, and the memory of their live calls. */
  "PrivacyService/EraseCaller": [EraseCallerRequest, EraseCallerResponse];
  /** Deletes one call's record, and what the profile learnt from that call alone. */
  "PrivacyService/DeleteCallRecord": [DeleteCallRecordRequest, DeleteCallRecordResponse];
  /** Deletes one value from a person's profile and records, with every statement that quotes it. */
  "PrivacyService/DeleteFact": [DeleteFactRequest, DeleteFactResponse];
  /** Places or lifts a legal hold. While it lasts, nothing of the person expires, and deletions get FAILED_PRECONDITION. */
  "PrivacyService/SetLegalHold": [SetLegalHoldRequest, SetLegalHoldResponse];
  /** Returns what is kept about a person, as JSON and as text. */
  "PrivacyService/ExportCaller": [ExportCallerRequest, ExportCallerResponse];
  /** Records consent, an objection or a restriction. */
  "PrivacyService/UpdateConsent": [UpdateConsentRequest, UpdateConsentResponse];
  /** Lists the erasure ledger, oldest first. Keep a copy outside the database's backups. */
  "PrivacyService/ListErasures": [ListErasuresRequest, ListErasuresResponse];
  /** Applies ledger entries again, after a restore. Repeating it does no harm. */
  "PrivacyService/ReplayErasures": [ReplayErasuresRequest, ReplayErasuresResponse];
  /** Lists the erasures that callers asked for during a call and that were left to review, oldest first. */
  "PrivacyService/ListErasureRequests": [ListErasureRequestsRequest, ListErasureRequestsResponse];
  /** Erases the person of a pending request, as an objection. FAILED_PRECONDITION if it was rejected. */
  "PrivacyService/ApproveErasureRequest": [ApproveErasureRequestRequest, ApproveErasureRequestResponse];
  /** Closes a pending request, and erases nobody. FAILED_PRECONDITION if it was approved. */
  "PrivacyService/RejectErasureRequest": [RejectErasureRequestRequest, RejectErasureRequestResponse];
  /** Lists who read, exported or erased what, newest first. */
  "PrivacyService/ListAccesses": [ListAccessesRequest, ListAccessesResponse];
  /** Returns the notice to speak at the start of a call. */
  "PrivacyService/GetNotice": [GetNoticeRequest, GetNoticeResponse];
  /** Returns one profile. NOT_FOUND if there is none; FAILED_PRECONDITION if several share the number or address. */
  "ProfileService/GetProfile": [GetProfileRequest, GetProfileResponse];
  /** Lists profiles, or those that share a number or address. */
  "ProfileService/ListProfiles": [ListProfilesRequest, ListProfilesResponse];
  /** Lists call records, newest first. */
  "ProfileService/ListCallRecords": [ListCallRecordsRequest, ListCallRecordsResponse];
  /** Finds call records by their words and by filters, newest first. */
  "ProfileService/SearchCallRecords": [SearchCallRecordsRequest, SearchCallRecordsResponse];
  /** Lists the open follow-ups of all callers, those due soonest first. */
  "ProfileService/ListFollowUps": [ListFollowUpsRequest, ListFollowUpsResponse];
  /** Lists what changed after a cursor, erasures, expiries and merges included. No change is skipped. */
  "ProfileService/ListChanges": [ListChangesRequest, ListChangesResponse];
  /** Updates a profile, or creates it. It neither revives an erased caller nor extends retention. */
  "ProfileService/UpdateProfile": [UpdateProfileRequest, UpdateProfileResponse];
  /** Updates or creates many profiles by their customer ids. One that is refused does not stop the others. */
  "ProfileService/BatchUpdateProfiles": [BatchUpdateProfilesRequest, BatchUpdateProfilesResponse];
  /** Closes a follow-up, or opens it again. */
  "ProfileService/UpdateFollowUp": [UpdateFollowUpRequest, UpdateFollowUpResponse];
  /** Moves one profile's facts and records into another. */
  "ProfileService/MergeProfiles": [MergeProfilesRequest, MergeProfilesResponse];
}

/** One entry of the access log. */
export interface Access {
  /** When it happened. */
  accessTime?: string;
  /** The id of the API key, or what stood in for one: "caller" or "platform" for an erasure at hang-up. */
  actor?: string;
  /** What was done, as "GetProfile". */
  action?: string;
  /** The profile concerned, if any. */
  profileId?: string;
}

/** One tool call, and what came of it. */
export interface Action {
  /** The id of the call. */
  toolCallId?: string;
  /** The tool's name. */
  name?: string;
  /** Where it stands. */
  status?: ActionStatus;
  /** The main values among its arguments, as a JSON object. */
  tookJson?: string;
  /** The main values of its result, as a JSON object. */
  returnedJson?: string;
  /** The position of the message that made the call, from 0. */
  messageIndex?: number;
}

/** How far a tool action got. */
export type ActionStatus =
  | "ACTION_STATUS_UNSPECIFIED"
  | "ACTION_STATUS_PENDING"
  | "ACTION_STATUS_DONE"
  | "ACTION_STATUS_FAILED";

/** The request of AddTurn. */
export interface AddTurnRequest {
  /** Required. The call's id. */
  callId?: string;
  /** What was said and done since the last turn, with any message that has changed or was not yet reported durable. */
  messages?: Message[];
  /** Text retrieved for this turn, the most relevant first. It lasts until the caller speaks again. */
  context?: string[];
  /** New instructions. Absent, they stay as they are. */
  instructions?: string;
  /** New tools. Absent, they stay as they are. */
  tools?: ToolList;
  /** Return the prompt and keep nothing: for a reply generated before the caller has finished. */
  preview?: boolean;
  /** How delicate the moment is. By default this is read from the conversation. */
  sensitivity?: Sensitivity;
  /** Also return the prompt as the body of a request to this provider. */
  requestFormat?: RequestFormat;
  /** On Converse, leave out of the prompt what it repeats of the stream's previous one. See `Prompt`. */
  changesOnly?: boolean;
}

/** The response of AddTurn. */
export interface AddTurnResponse {
  /** What to send to the model. It fits the window, with room for the reply. */
  prompt?: Prompt;
  /** Whether this turn and all before it are in the store. Until they are, send their messages again with the next. */
  durable?: boolean;
  /** What the prompt costs. */
  tokens?: TokenCounts;
  /** The share of the window that the prompt and the reply's reserve take, from 0 to 1. Recalled turns only use spare room, and are left out. */
  fill?: number;
  /** What was left out of this prompt. */
  cuts?: Cut[];
  /** What happened to the history, or why nothing did. */
  compaction?: Compaction;
  /** What this turn's messages give the platform to act on. */
  signals?: Signal[];
  /** What the operator should know. */
  warnings?: Warning[];
  /** The caller's latest message is pure courtesy. */
  courtesy?: boolean;
  /** How much of the caller's profile the prompt shows. */
  disclosure?: Disclosure;
  /** The request's body as JSON text, if `request_format` asked for it. */
  requestJson?: string;
}

/** The request of ApproveErasureRequest. */
export interface ApproveErasureRequestRequest {
  /** Required. The request. */
  requestId?: string;
  /** The person to erase, if the request's own `caller` is empty, ambiguous or wrong. */
  caller?: Caller;
  /** Erases everyone who shares the number or address. */
  allMatches?: boolean;
  /** Your own reference for the request, such as a ticket number. It goes on the receipt and stays in the ledger for good, so it must not name the person. */
  reference?: string;
}

/** The response of ApproveErasureRequest. */
export interface ApproveErasureRequestResponse {
  /** The request as decided. */
  request?: ErasureRequest;
  /** The receipt. Absent if the request had already been approved. */
  erasure?: EraseCallerResponse;
}

/** The request of BatchUpdateProfiles. */
export interface BatchUpdateProfilesRequest {
  /** At most 1,000, each for another customer. They name it by `customer_id`, without a `profile_id`. */
  requests?: UpdateProfileRequest[];
  /** Shows what would happen, and writes nothing. */
  validateOnly?: boolean;
}

/** The response of BatchUpdateProfiles. */
export interface BatchUpdateProfilesResponse {
  /** One for each request, in their order. */
  results?: BatchUpdateResult[];
}

/** What happened to one request of a batch. */
export interface BatchUpdateResult {
  /** The profile's id. Empty if the request was refused, or for a new profile with `validate_only`. */
  profileId?: string;
  /** Whether the profile is new. */
  created?: boolean;
  /** Whether the request changed anything. */
  changed?: boolean;
  /** If it was refused, the code that UpdateProfile would give, as "failed_precondition". */
  errorCode?: string;
  /** If it was refused, the cause. */
  errorMessage?: string;
}

/** A call and its memory. One that has ended has only its id, agent, locale, state and start. */
export interface Call {
  /** Its id. */
  callId?: string;
  /** The agent whose settings apply. */
  agent?: string;
  /** Its language and region. */
  locale?: string;
  /** Whether it is going on. */
  state?: CallState;
  /** When it began. */
  startTime?: string;
  /** The facts. */
  facts?: Fact[];
  /** The tool calls, oldest first. */
  actions?: Action[];
  /** The pins. */
  pins?: Pin[];
  /** The whole call so far in a few lines, for whoever takes it over. */
  brief?: Summary;
  /** What is known of the caller. */
  recognition?: Recognition;
  /** What the caller was told, and what they answered. */
  consent?: Consent;
  /** Whether a payment is in progress. */
  payment?: boolean;
  /** How many messages it has. */
  messageCount?: number;
  /** How many times its history was compacted. */
  compactionCount?: number;
  /** The client's own keys and values. */
  metadata?: Record<string, string>;
  /** What the replies that Respond and the proxy recorded have consumed. */
  usage?: Usage;
  /** The current values of its fields, as a JSON object. Empty if it has no schema. */
  fieldsJson?: string;
  /** Where each of those values came from. */
  fieldSources?: FieldSource[];
}

/** What is kept of a call once it has ended. It holds no transcript. */
export interface CallRecord {
  /** The record's own id. */
  recordId?: string;
  /** The id of the call. */
  callId?: string;
  /** The profile that it belongs to. Empty when the caller was not identified. */
  profileId?: string;
  /** The number that the caller was on. */
  phone?: string;
  /** The agent that took the call. */
  agent?: string;
  /** The call's language and region, as "fr-FR". */
  locale?: string;
  /** The call that this one continued, after a transfer or a redial. */
  previousCallId?: string;
  /** When the call began. */
  startTime?: string;
  /** When the call ended. */
  endTime?: string;
  /** When the record will be deleted. */
  expireTime?: string;
  /** Why the caller called. */
  reason?: string;
  /** What was settled. */
  decisions?: string[];
  /** The information collected, of the kinds that the agent may store. */
  facts?: Fact[];
  /** The tools that were run. */
  actions?: RecordedAction[];
  /** How the caller felt at the end. */
  satisfaction?: Satisfaction;
  /** What was promised. */
  followUps?: FollowUp[];
  /** The client's own keys and values. */
  metadata?: Record<string, string>;
  /** The notice and the caller's answer in this call. */
  consent?: Consent;
  /** The final values of the call's fields that the agent may store, as a JSON object. Empty if there are none. */
  fieldsJson?: string;
  /** Where each of those values came from. */
  fieldSources?: FieldSource[];
  /** Extracts that the next call needs, in the order said. A light model writes `decisions` in their place. */
  notes?: string[];
  /** What is to take place on a date. Unlike a follow-up, it lapses once that date has passed. */
  appointments?: FollowUp[];
  /** The ids of the follow-ups and appointments of earlier calls that this call closed. */
  closedFollowUpIds?: string[];
}

/** The states of a call. */
export type CallState =
  | "CALL_STATE_UNSPECIFIED"
  | "CALL_STATE_LIVE"
  | "CALL_STATE_ENDED"
  | "CALL_STATE_IDLE"
  | "CALL_STATE_ERASED";

/** Who is on the line, or whom a request is about. */
export interface Caller {
  /** A phone number, international or of the tenant's region, however spaced, or in a tel: or sip: URI. A withheld or placeholder number identifies nobody. */
  phone?: string;
  /** The tenant's own id for the person. Ids that differ in case are two people, since some CRMs tell them apart. A look-up or an erasure that matches no id exactly takes the one that differs only in case. */
  customerId?: string;
  /** An e-mail address, in any case. */
  email?: string;
  /** The id that callmem gave the person's profile. */
  profileId?: string;
}

/** One change. It holds only callmem's ids, so keep the profile id beside the customer id. */
export interface Change {
  /** What happened. */
  kind?: ChangeKind;
  /** The profile concerned, if any. */
  profileId?: string;
  /** The call record concerned, if any. */
  recordId?: string;
  /** For a merge, the profile that remains. */
  mergedIntoProfileId?: string;
  /** When it happened. */
  changeTime?: string;
  /** For an update, the profile as it is now, unless it has gone since. */
  profile?: Profile;
  /** For an update, the record as it is now, unless it has gone since. */
  record?: CallRecord;
  /** The erasure request concerned, if any. */
  erasureRequestId?: string;
}

/** The sorts of change. */
export type ChangeKind =
  | "CHANGE_KIND_UNSPECIFIED"
  | "CHANGE_KIND_PROFILE_UPDATED"
  | "CHANGE_KIND_PROFILE_MERGED"
  | "CHANGE_KIND_PROFILE_ERASED"
  | "CHANGE_KIND_PROFILE_EXPIRED"
  | "CHANGE_KIND_RECORD_UPDATED"
  | "CHANGE_KIND_RECORD_ERASED"
  | "CHANGE_KIND_RECORD_EXPIRED"
  | "CHANGE_KIND_ERASURE_REQUESTED"
  | "CHANGE_KIND_ERASURE_REQUEST_DECIDED";

/** What happened to the history on a turn. */
export interface Compaction {
  /** The step taken. */
  step?: CompactionStep;
  /** The fill before that step and before any cut. It may be above 1. */
  fillBefore?: number;
  /** How many messages left the prompt. */
  evictedMessageCount?: number;
  /** How many tool results shrank to stubs. */
  stubbedResultCount?: number;
  /** How delicate the moment is. */
  sensitivity?: Sensitivity;
  /** Why: "open_question", "hold", "courtesy", "tool_pending", "ordinary", "dictation", "confirmation", "identity_check", "payment", "upset", or "platform" if the request said. */
  sensitivityCause?: string;
}

/** The steps of a compaction. */
export type CompactionStep =
  | "COMPACTION_STEP_UNSPECIFIED"
  | "COMPACTION_STEP_NOT_NEEDED"
  | "COMPACTION_STEP_DEFERRED"
  | "COMPACTION_STEP_STARTED"
  | "COMPACTION_STEP_RUNNING"
  | "COMPACTION_STEP_APPLIED"
  | "COMPACTION_STEP_FORCED"
  | "COMPACTION_STEP_FUTILE";

/** What a person was told about being remembered, and what they answered. */
export interface Consent {
  /** Their answer. */
  state?: ConsentState;
  /** The version of the notice that they were given. */
  noticeVersion?: string;
  /** Whether the notice was played to its end. */
  noticeHeard?: boolean;
  /** Output only. When they answered. */
  updateTime?: string;
}

/** What a person may ask for. */
export type ConsentAction =
  | "CONSENT_ACTION_UNSPECIFIED"
  | "CONSENT_ACTION_GRANT"
  | "CONSENT_ACTION_REFUSE"
  | "CONSENT_ACTION_RESTRICT"
  | "CONSENT_ACTION_UNRESTRICT";

/** A person's answer to being remembered. */
export type ConsentState =
  | "CONSENT_STATE_UNSPECIFIED"
  | "CONSENT_STATE_GRANTED"
  | "CONSENT_STATE_REFUSED";

/** One request on a Converse stream. */
export interface ConverseRequest {
  /** The turn. Its `call_id` may be left out after the first. */
  turn?: AddTurnRequest;
}

/** One response on a Converse stream. */
export interface ConverseResponse {
  /** Its answer. */
  turn?: AddTurnResponse;
  /** Why it was refused. */
  refusal?: Refusal;
}

/** Something left out of one prompt. */
export interface Cut {
  /** Where. */
  layer?: Layer;
  /** Why. */
  cause?: CutCause;
  /** How many tokens. */
  tokens?: number;
}

/** Why something was left out. */
export type CutCause =
  | "CUT_CAUSE_UNSPECIFIED"
  | "CUT_CAUSE_OVERFLOW"
  | "CUT_CAUSE_BUDGET"
  | "CUT_CAUSE_COURTESY";

/** The request of DeleteCallRecord. */
export interface DeleteCallRecordRequest {
  /** Required. The record. NOT_FOUND if it does not exist, or was already deleted. */
  recordId?: string;
  /** Your own reference for the request, such as a ticket number. It goes on the receipt and stays in the ledger for good, so it must not name the person. */
  reference?: string;
}

/** The response of DeleteCallRecord. */
export interface DeleteCallRecordResponse {
  /** The receipt. It counts a profile if that was provisional and had no other call, and so was deleted too. */
  receipt?: EraseCallerResponse;
}

/** The request of DeleteFact. */
export interface DeleteFactRequest {
  /** Required. The person. */
  caller?: Caller;
  /** Required. The whole value as the profile or a record shows it, in any case: that of a fact or a field, a name, a number, an address, an attribute, a reason, a decision or a follow-up. NOT_FOUND if the person has no such value. */
  value?: string;
  /** Your own reference for the request, such as a ticket number. It goes on the receipt and stays in the ledger for good, so it must not name the person. */
  reference?: string;
}

/** The response of DeleteFact. */
export interface DeleteFactResponse {
  /** The receipt. It counts the profiles and records from which the value was removed. */
  receipt?: EraseCallerResponse;
}

/** Who placed a call. */
export type Direction =
  | "DIRECTION_UNSPECIFIED"
  | "DIRECTION_INBOUND"
  | "DIRECTION_OUTBOUND";

/** How much of a profile the model is shown. */
export type Disclosure =
  | "DISCLOSURE_UNSPECIFIED"
  | "DISCLOSURE_NONE"
  | "DISCLOSURE_NUMBER"
  | "DISCLOSURE_GREETING"
  | "DISCLOSURE_FULL";

/** An open follow-up, with the call in which it was promised. */
export interface DueFollowUp {
  /** The follow-up. */
  followUp?: FollowUp;
  /** The record of that call, with the caller's profile id and number. */
  record?: CallRecord;
}

/** The request of EndCall. */
export interface EndCallRequest {
  /** Required. The call's id. */
  callId?: string;
  /** The last words, which no turn has carried. They are ignored if EndCall has already ended the call. */
  messages?: Message[];
  /** Keys and values to add to the call's record. */
  metadata?: Record<string, string>;
  /** Leave no record: a machine answered, for instance. One that an idle time-out has already written stays. */
  discard?: boolean;
}

/** The response of EndCall. A repeated request gets the same. */
export interface EndCallResponse {
  /** What was kept. Absent if nothing was: the caller refused or was erased, or the agent remembers nobody. */
  record?: CallRecord;
}

/** The request of EraseCaller. */
export interface EraseCallerRequest {
  /** Required. The person. */
  caller?: Caller;
  /** Shows what would be deleted, and deletes nothing. Where a choice is needed, it shows everyone to choose from. */
  validateOnly?: boolean;
  /** Erases everyone who shares the number or address. */
  allMatches?: boolean;
  /** Your own reference for the request, such as a ticket number. It goes on the receipt and stays in the ledger for good, so it must not name the person. */
  reference?: string;
}

/** The response of EraseCaller: the receipt. */
export interface EraseCallerResponse {
  /** The id of the ledger entry. Empty with `validate_only`. */
  erasureId?: string;
  /** When it was done. Absent with `validate_only`. */
  eraseTime?: string;
  /** What was deleted, or would be. */
  counts?: ErasureCounts;
  /** With `validate_only`, the profiles that match. */
  matches?: ProfileMatch[];
  /** The copies that callmem cannot reach, such as backups and model providers. */
  unreachedCopies?: string[];
  /** With `validate_only`, whether the erasure itself would be refused until it names one of the matches, or all. */
  needsChoice?: boolean;
  /** Profiles in which the number or address was only overheard. They are not erased: name one by its id if it is the person's. */
  possibleMatches?: ProfileMatch[];
  /** The request's reference. */
  reference?: string;
  /** With `validate_only`, whether the erasure itself would be refused because of a legal hold. */
  legalHold?: boolean;
}

/** One entry of the erasure ledger. It holds no identifier in clear. */
export interface Erasure {
  /** Its id. */
  erasureId?: string;
  /** When it was done. */
  eraseTime?: string;
  /** The fingerprint of the key that made the hashes. */
  hashKeyId?: string;
  /** Keyed hashes of the person's identifiers. */
  subjects?: string[];
  /** Whether the person also refused to be remembered. */
  refused?: boolean;
  /** What was deleted. */
  counts?: ErasureCounts;
  /** Output only. The entry is no erasure, but a later consent that lifts one. Replay it in order with the others. */
  consent?: boolean;
  /** The request's reference. */
  reference?: string;
  /** Output only. The entry deleted only one call record or one fact, and not a whole person. */
  partial?: boolean;
}

/** How much an erasure deleted. */
export interface ErasureCounts {
  /** Profiles. */
  profiles?: number;
  /** Call records, those filed under a number alone included. */
  callRecords?: number;
  /** Live calls, which carry on unstored. */
  liveCalls?: number;
}

/** An erasure that was asked for during a call, and left to a person to approve or reject. */
export interface ErasureRequest {
  /** Its id. */
  requestId?: string;
  /** The call in which it was made. */
  callId?: string;
  /** When that call ended. */
  requestTime?: string;
  /** Why it was not carried out at hang-up. */
  reason?: ReviewReason;
  /** What was decided. */
  state?: ErasureRequestState;
  /** When it was decided. */
  decideTime?: string;
  /** Who an approval erases, unless it names somebody else. Cleared by the decision, as are `name` and `words`. */
  caller?: Caller;
  /** The name that the caller gave. */
  name?: string;
  /** What the caller said, unless the storage policy bars it. */
  words?: string;
}

/** What was decided about an erasure request. */
export type ErasureRequestState =
  | "ERASURE_REQUEST_STATE_UNSPECIFIED"
  | "ERASURE_REQUEST_STATE_PENDING"
  | "ERASURE_REQUEST_STATE_APPROVED"
  | "ERASURE_REQUEST_STATE_REJECTED";

/** The request of ExportCaller. */
export interface ExportCallerRequest {
  /** Required. The person. */
  caller?: Caller;
  /** Exports everyone who shares the number or address. */
  allMatches?: boolean;
  /** The language of `text`, as "fr". That of the person's profile, or else of the default agent, if empty. */
  locale?: string;
}

/** The response of ExportCaller. */
export interface ExportCallerResponse {
  /** A JSON document with the profiles, their call records, their calls in progress, and any refusal or restriction. */
  json?: string;
  /** The ids of the profiles in which the number or address was only overheard. They are not exported: ask for one by its id if it is the person's. */
  possibleProfileIds?: string[];
  /** The same data as plain text for the person to read, with its purposes, retention and recipients. */
  text?: string;
}

/** One thing known about a call or a person. */
export interface Fact {
  /** What sort of thing it is. */
  kind?: FactKind;
  /** The canonical form: "+33612345678", "2026-03-10", "120.50 EUR". */
  value?: string;
  /** What tells it from others of its kind: "contract", "daughter". */
  label?: string;
  /** The words that it came from. They are not kept after the call. */
  said?: string;
  /** Who gave it. */
  source?: FactSource;
  /** The position in the call of the message that gave it, from 0. */
  messageIndex?: number;
  /** How far it can be relied on. */
  status?: FactStatus;
  /** The words had several readings, so `value` keeps them as said. */
  uncertain?: boolean;
  /** When a commitment falls due, as "2026-03-10". */
  dueDate?: string;
  /** Whose it is. Only the caller's own number or address leads to their profile. */
  owner?: FactOwner;
  /** What it is for, in a few words: "delivery", "refund of the missing dish". Empty if that is not known. */
  purpose?: string;
  /** The few words around it, or the question that it answered. A record keeps them only where there is no purpose. */
  context?: string;
  /** How sure the value is. Output only. */
  certainty?: FactCertainty;
}

/** How sure a fact's value is. */
export type FactCertainty =
  | "FACT_CERTAINTY_UNSPECIFIED"
  | "FACT_CERTAINTY_CONFIRMED"
  | "FACT_CERTAINTY_HEARD"
  | "FACT_CERTAINTY_UNCERTAIN";

/** The sorts of fact. */
export type FactKind =
  | "FACT_KIND_UNSPECIFIED"
  | "FACT_KIND_NAME"
  | "FACT_KIND_PHONE"
  | "FACT_KIND_EMAIL"
  | "FACT_KIND_ADDRESS"
  | "FACT_KIND_POSTCODE"
  | "FACT_KIND_IDENTIFIER"
  | "FACT_KIND_IBAN"
  | "FACT_KIND_BIRTH_DATE"
  | "FACT_KIND_DATE"
  | "FACT_KIND_TIME"
  | "FACT_KIND_AMOUNT"
  | "FACT_KIND_PERSON"
  | "FACT_KIND_REASON"
  | "FACT_KIND_PROBLEM"
  | "FACT_KIND_DECISION"
  | "FACT_KIND_COMMITMENT"
  | "FACT_KIND_PREFERENCE"
  | "FACT_KIND_SENTIMENT"
  | "FACT_KIND_NATIONAL_ID"
  | "FACT_KIND_PLACE";

/** Whose a value is. */
export type FactOwner =
  | "FACT_OWNER_UNSPECIFIED"
  | "FACT_OWNER_CALLER"
  | "FACT_OWNER_OTHER"
  | "FACT_OWNER_FORMER";

/** Who gave a fact. */
export type FactSource =
  | "FACT_SOURCE_UNSPECIFIED"
  | "FACT_SOURCE_CALLER"
  | "FACT_SOURCE_AGENT"
  | "FACT_SOURCE_TOOL"
  | "FACT_SOURCE_HOST"
  | "FACT_SOURCE_PROFILE";

/** How far a fact can be relied on. */
export type FactStatus =
  | "FACT_STATUS_UNSPECIFIED"
  | "FACT_STATUS_STATED"
  | "FACT_STATUS_CONFIRMED"
  | "FACT_STATUS_SUPERSEDED"
  | "FACT_STATUS_OFFERED"
  | "FACT_STATUS_DECLINED"
  | "FACT_STATUS_WITHDRAWN";

/** Where the value of a field came from. */
export interface FieldSource {
  /** The names that lead to the field, joined by dots: "visit.day". */
  path?: string;
  /** Who gave the value. */
  source?: FactSource;
  /** The position in the call of the message that gave it, from 0. It is not kept after the call. */
  messageIndex?: number;
}

/** Why a reply ended. */
export type FinishReason =
  | "FINISH_REASON_UNSPECIFIED"
  | "FINISH_REASON_STOP"
  | "FINISH_REASON_LENGTH"
  | "FINISH_REASON_TOOL_CALLS"
  | "FINISH_REASON_CONTENT_FILTER";

/** Something promised in a call. Later calls see it until it is closed. */
export interface FollowUp {
  /** Its id, for UpdateFollowUp. */
  followUpId?: string;
  /** What was promised. */
  text?: string;
  /** Who promised it. */
  source?: FactSource;
  /** When it falls due, as "2026-03-10". */
  dueDate?: string;
  /** When it was closed. Absent while it is open. */
  closeTime?: string;
  /** What became of it, if a later call closed it. */
  outcome?: FollowUpOutcome;
}

/** What a later call showed of a follow-up or an appointment. */
export type FollowUpOutcome =
  | "FOLLOW_UP_OUTCOME_UNSPECIFIED"
  | "FOLLOW_UP_OUTCOME_DONE"
  | "FOLLOW_UP_OUTCOME_REPLACED"
  | "FOLLOW_UP_OUTCOME_DROPPED";

/** The request of GetCall. */
export interface GetCallRequest {
  /** Required. The call's id. */
  callId?: string;
  /** Also list the facts that no longer stand: those that were replaced, declined or withdrawn. */
  showSuperseded?: boolean;
}

/** The response of GetCall. */
export interface GetCallResponse {
  /** The call. */
  call?: Call;
}

/** The request of GetNotice. */
export interface GetNoticeRequest {
  /** The agent whose policy the notice states. "default" if empty. */
  agent?: string;
  /** The language, as "fr-FR". The agent's own if empty. */
  locale?: string;
}

/** The response of GetNotice. */
export interface GetNoticeResponse {
  /** The words to speak. Empty if the agent remembers nobody. */
  text?: string;
  /** The version, to be recorded with the caller's answer. */
  version?: string;
}

/** The request of GetProfile. */
export interface GetProfileRequest {
  /** Required. The most exact identifier given is used: profile id, customer id, e-mail, then phone. */
  caller?: Caller;
}

/** The response of GetProfile. */
export interface GetProfileResponse {
  /** The profile. */
  profile?: Profile;
  /** Its latest calls, newest first. */
  recentRecords?: CallRecord[];
  /** What was promised and is still open. */
  openFollowUps?: FollowUp[];
}

/** A tool call that a guard stopped. */
export interface HeldCall {
  /** The tool's name. */
  name?: string;
  /** The guard. */
  cause?: SignalKind;
}

/** The parts of a prompt, in their usual order. */
export type Layer =
  | "LAYER_UNSPECIFIED"
  | "LAYER_INSTRUCTIONS"
  | "LAYER_PROFILE"
  | "LAYER_SUMMARY"
  | "LAYER_HISTORY"
  | "LAYER_MEMORY"
  | "LAYER_RECALLED"
  | "LAYER_RETRIEVED"
  | "LAYER_TURN";

/** The request of ListAccesses. */
export interface ListAccessesRequest {
  /** Lists only the accesses to this profile. */
  profileId?: string;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
  /** The `next_page_token` of the page before. */
  pageToken?: string;
}

/** The response of ListAccesses. */
export interface ListAccessesResponse {
  /** The entries, newest first. They are kept for a year. */
  accesses?: Access[];
  /** Empty on the last page. */
  nextPageToken?: string;
}

/** The request of ListCallRecords. */
export interface ListCallRecordsRequest {
  /** Lists only this caller's records. A number also gives the records filed under it alone. */
  caller?: Caller;
  /** Lists only the records of this call. */
  callId?: string;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
  /** The `next_page_token` of the page before. */
  pageToken?: string;
}

/** The response of ListCallRecords. */
export interface ListCallRecordsResponse {
  /** The records, newest first. */
  records?: CallRecord[];
  /** Empty on the last page. */
  nextPageToken?: string;
}

/** The request of ListChanges. */
export interface ListChangesRequest {
  /** The `next_cursor` of the response before. Empty starts at the oldest change kept. Changes are kept for 30 days: a cursor that has missed some gets OUT_OF_RANGE. */
  cursor?: string;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
}

/** The response of ListChanges. */
export interface ListChangesResponse {
  /** The changes, oldest first. */
  changes?: Change[];
  /** Where to go on from, now or later. Never empty. */
  nextCursor?: string;
  /** Whether more changes are ready. */
  more?: boolean;
}

/** The request of ListErasureRequests. */
export interface ListErasureRequestsRequest {
  /** Which to list: the pending ones by default. Decided ones are kept for a year. */
  state?: ErasureRequestState;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
  /** The `next_page_token` of the page before. */
  pageToken?: string;
}

/** The response of ListErasureRequests. */
export interface ListErasureRequestsResponse {
  /** The requests, oldest first. */
  requests?: ErasureRequest[];
  /** Empty on the last page. */
  nextPageToken?: string;
}

/** The request of ListErasures. */
export interface ListErasuresRequest {
  /** Lists only the erasures of this person. */
  caller?: Caller;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
  /** The `next_page_token` of the page before. */
  pageToken?: string;
}

/** The response of ListErasures. */
export interface ListErasuresResponse {
  /** The entries, oldest first. */
  erasures?: Erasure[];
  /** Empty on the last page. */
  nextPageToken?: string;
}

/** The request of ListFollowUps. With neither date, those that have no due date come last. */
export interface ListFollowUpsRequest {
  /** The first due date to list, as "2026-03-10". */
  dueFrom?: string;
  /** The last due date to list. */
  dueUntil?: string;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
  /** The `next_page_token` of the page before. */
  pageToken?: string;
}

/** The response of ListFollowUps. */
export interface ListFollowUpsResponse {
  /** The open follow-ups, those due soonest first. */
  followUps?: DueFollowUp[];
  /** Empty on the last page. */
  nextPageToken?: string;
  /** Many records are still being indexed, as after an upgrade, so some may be missing. */
  incomplete?: boolean;
}

/** The request of ListProfiles. */
export interface ListProfilesRequest {
  /** Lists only the profiles with this identifier. */
  caller?: Caller;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
  /** The `next_page_token` of the page before. */
  pageToken?: string;
}

/** The response of ListProfiles. */
export interface ListProfilesResponse {
  /** The profiles, in the order of their ids. */
  profiles?: Profile[];
  /** Empty on the last page. */
  nextPageToken?: string;
}

/** The request of MergeProfiles. */
export interface MergeProfilesRequest {
  /** Required. The profile that goes. Its ids lead to the target from then on. */
  sourceProfileId?: string;
  /** Required. The profile that remains. Where both have a value of equal rank, it keeps its own. */
  targetProfileId?: string;
}

/** The response of MergeProfiles. */
export interface MergeProfilesResponse {
  /** The merged profile. */
  profile?: Profile;
}

/** One thing said or done in a call. */
export interface Message {
  /** The client's id for it. A new id appends. A known id is a retry if the content is the same, and otherwise an amendment: the facts follow the new content. Without an id a message always appends, even when it is sent twice. */
  id?: string;
  /** Required. Who it comes from. */
  role?: Role;
  /** What was said, or what the tool returned. */
  text?: string;
  /** For a caller's message: the recogniser's other hypotheses, best first. */
  alternatives?: string[];
  /** For a caller's message: it was typed on the keypad. */
  keypad?: boolean;
  /** For a caller's message: it is a PIN or a password. Only the answering model sees it, and only while it is recent. */
  secret?: boolean;
  /** For an agent's message: it was cut off. Until `heard_text` says where, nothing in it counts as promised. */
  interrupted?: boolean;
  /** For an agent's message that was cut off: the part that was played, which replaces `text`. Empty means that nothing was heard; absent means that it is not known. */
  heardText?: string;
  /** For an agent's message: the tools that it calls. No amendment removes them. */
  toolCalls?: ToolCall[];
  /** Required for a tool's message: the id of the call that it answers. */
  toolCallId?: string;
  /** For a tool's message: how the tool ended. By default an empty or error-like result is a failure. */
  toolStatus?: ActionStatus;
}

/** A named text that is never summarised or cut. */
export interface Pin {
  /** Setting a pin of the same name replaces it. */
  name?: string;
  /** The text. An empty one removes the pin. */
  text?: string;
  /** These are the caller's words, so they are quoted, and never given the system role. */
  fromCaller?: boolean;
}

/** What is remembered of one person. */
export interface Profile {
  /** The id that callmem gave it. */
  profileId?: string;
  /** The tenant's own id for the person. */
  customerId?: string;
  /** The person's name. */
  name?: string;
  /** Their numbers, in E.164 form. */
  phones?: string[];
  /** Their e-mail addresses. */
  emails?: string[];
  /** Their language and region, as "fr-FR". */
  locale?: string;
  /** What else is known. Facts written here have the source HOST, and outrank what is heard later. */
  facts?: Fact[];
  /** The CRM's own keys and values. The agent sees them once the caller is fully recognised. */
  attributes?: Record<string, string>;
  /** Output only. It rests on a name heard on a number, and has no customer id. */
  provisional?: boolean;
  /** Output only. The latest notice and answer. */
  consent?: Consent;
  /** Output only. Processing is restricted: only the ids and this flag are returned. */
  restricted?: boolean;
  /** Output only. How many calls it has had. */
  callCount?: number;
  /** Output only. When the latest call ended. */
  lastCallTime?: string;
  /** Output only. When it was created. */
  createTime?: string;
  /** Output only. When it last changed. */
  updateTime?: string;
  /** Output only. When it will be deleted, unless the person calls again. */
  expireTime?: string;
  /** Changes with every write. Send it back to update only what was read. */
  etag?: string;
  /** Output only. Those of `phones` and `emails` that were only overheard. They lead to no profile until they are written here, or seen on the line of a recognised call. */
  unconfirmedContacts?: string[];
  /** Output only. The latest values of the fields marked "x-keep": "profile", as a JSON object. Empty if there are none. */
  fieldsJson?: string;
  /** Output only. What the person confirmed in a call against the values written here. To accept one, write its value. */
  proposedChanges?: ProposedChange[];
}

/** Enough of a profile to choose between people who share a number. */
export interface ProfileMatch {
  /** The profile's id. */
  profileId?: string;
  /** The tenant's own id for the person. */
  customerId?: string;
  /** The person's name. */
  name?: string;
  /** How many calls it has had. */
  callCount?: number;
}

/** Everything that the answering model is shown. */
export interface Prompt {
  /** The messages, those that change least first. Tool calls are followed at once by their results. */
  messages?: PromptMessage[];
  /** The tools. */
  tools?: Tool[];
  /** How many leading messages the next turn is expected to repeat: a cache breakpoint goes after them. */
  stableMessageCount?: number;
  /** With `changes_only`, so many messages from the start of the stream's previous prompt come before `messages`. */
  repeatedMessageCount?: number;
  /** With `changes_only`, the tools are those of the stream's previous prompt, and `tools` is empty. */
  repeatsTools?: boolean;
}

/** One message of a prompt. */
export interface PromptMessage {
  /** ROLE_CALLER stands for a provider's user role, which callmem's own blocks also take since they quote the caller. */
  role?: Role;
  /** The text. */
  text?: string;
  /** The tools that an agent's message calls. */
  toolCalls?: ToolCall[];
  /** The call that a tool's message answers. */
  toolCallId?: string;
  /** The tool's message reports a failure. */
  failed?: boolean;
  /** The part of the prompt that it belongs to. If it joins several, the conversation's, or else the first. */
  layer?: Layer;
  /** If it joins several layers so that roles alternate, the text of each. Send the model `text` alone. */
  parts?: PromptPart[];
}

/** The text of one layer within a message. */
export interface PromptPart {
  /** The layer. */
  layer?: Layer;
  /** Its text. */
  text?: string;
}

/** A new value that a caller confirmed, and that contradicts the CRM's. */
export interface ProposedChange {
  /** The new value. */
  fact?: Fact;
  /** The CRM's value. */
  replaces?: string;
  /** The record of the call in which it was confirmed. */
  recordId?: string;
  /** When that call ended. */
  proposeTime?: string;
}

/** How far the caller has been recognised. */
export interface Recognition {
  /** How much of their profile the model is shown. */
  disclosure?: Disclosure;
  /** Their profile, once it is known which it is. */
  profileId?: string;
  /** What the model is shown, most important first. A small window has room for only the first lines. */
  lines?: string[];
}

/** A tool that was run during a call. */
export interface RecordedAction {
  /** The tool's name. */
  name?: string;
  /** How it ended. */
  status?: ActionStatus;
  /** The ids that it took and returned. */
  ids?: string[];
}

/** The status that a request would have had as a call of its own. */
export interface Refusal {
  /** The gRPC status code. */
  code?: number;
  /** The field and the cause. */
  message?: string;
}

/** The request of RejectErasureRequest. */
export interface RejectErasureRequestRequest {
  /** Required. The request. */
  requestId?: string;
}

/** The response of RejectErasureRequest. */
export interface RejectErasureRequestResponse {
  /** The request as decided. */
  request?: ErasureRequest;
}

/** The request of ReplayErasures. */
export interface ReplayErasuresRequest {
  /** Entries as ListErasures gave them, 500 at most. */
  erasures?: Erasure[];
}

/** The response of ReplayErasures. */
export interface ReplayErasuresResponse {
  /** What had come back, and was deleted again. */
  counts?: ErasureCounts;
}

/** A model's reply. */
export interface Reply {
  /** Its id in the call. */
  messageId?: string;
  /** All the words that were streamed. */
  text?: string;
  /** The tools to run. Their results go in the next turn. */
  toolCalls?: ToolCall[];
  /** The calls that the model made and the guards stopped. They are not to be run, and are not recorded. */
  heldCalls?: HeldCall[];
  /** Why it ended. */
  finishReason?: FinishReason;
  /** The configured name of the model that answered, which may be a fallback. Empty when a request is repeated. */
  model?: string;
  /** What it consumed, if the provider said. */
  usage?: Usage;
  /** Whether it is in the call. It is not if it is empty, if it is a preview's, or if another turn came before its end: send it with the next turn if it was spoken. */
  recorded?: boolean;
  /** Whether it is in the store. Until it is, send it again with the next turn. */
  durable?: boolean;
}

/** The providers' request formats. */
export type RequestFormat =
  | "REQUEST_FORMAT_UNSPECIFIED"
  | "REQUEST_FORMAT_OPENAI"
  | "REQUEST_FORMAT_ANTHROPIC"
  | "REQUEST_FORMAT_MISTRAL"
  | "REQUEST_FORMAT_GEMINI";

/** The request of Respond. */
export interface RespondRequest {
  /** Required. The turn. If it is a preview, neither it nor the reply is kept. */
  turn?: AddTurnRequest;
  /** The id to record the reply under, by which a later turn says how much of it was heard. One is made up if it is empty. A repeated request with the same id gets the recorded reply, or a new one if that broke off. */
  replyId?: string;
  /** Fields of an OpenAI chat request, as a JSON object: "temperature", "tool_choice" and so on. They are translated for other providers. By default the reply's limit is the agent's `reply_tokens`. */
  optionsJson?: string;
}

/** One response on a Respond stream: the turn, then any number of texts, then the reply. */
export interface RespondResponse {
  /** What AddTurn would have answered. It is sent before the model is asked. */
  turn?: AddTurnResponse;
  /** More words to speak. */
  text?: string;
  /** The whole reply, with the tools to run. */
  reply?: Reply;
}

/** Why an erasure waits for review. */
export type ReviewReason =
  | "REVIEW_REASON_UNSPECIFIED"
  | "REVIEW_REASON_UNCLEAR_WORDS"
  | "REVIEW_REASON_NOT_RECOGNISED"
  | "REVIEW_REASON_RESTRICTED"
  | "REVIEW_REASON_DISCARDED"
  | "REVIEW_REASON_POLICY"
  | "REVIEW_REASON_LEGAL_HOLD";

/** Who a message comes from. */
export type Role =
  | "ROLE_UNSPECIFIED"
  | "ROLE_CALLER"
  | "ROLE_AGENT"
  | "ROLE_HUMAN_AGENT"
  | "ROLE_TOOL"
  | "ROLE_SYSTEM"
  | "ROLE_DEVELOPER";

/** The request of RunMemoryTool. */
export interface RunMemoryToolRequest {
  /** Required. The call's id. */
  callId?: string;
  /** Required. The tool's name: `callmem_remember`, `callmem_forget` or `callmem_search`. */
  name?: string;
  /** The arguments, as the model wrote them. */
  argumentsJson?: string;
}

/** The response of RunMemoryTool. */
export interface RunMemoryToolResponse {
  /** What to give the model as the tool's result, in the call's language. */
  result?: string;
  /** The tool did nothing, and `result` tells the model why. */
  failed?: boolean;
  /** Whether the change and all before it are in the store. */
  durable?: boolean;
}

/** How a caller felt. */
export type Satisfaction =
  | "SATISFACTION_UNSPECIFIED"
  | "SATISFACTION_POSITIVE"
  | "SATISFACTION_NEUTRAL"
  | "SATISFACTION_NEGATIVE";

/** The request of SearchCallRecords. Every part that is given must match. */
export interface SearchCallRecordsRequest {
  /** Words that must all appear in the record, in any order, case or inflection. At most 1,024 bytes. */
  query?: string;
  /** Only calls that began at this time or later. */
  startTime?: string;
  /** Only calls that began before this time. */
  endTime?: string;
  /** Only this agent's calls. */
  agent?: string;
  /** Only calls in which the caller felt this way. */
  satisfaction?: Satisfaction;
  /** The values of fields by their paths, as {"plan": "plus", "visit.day": "2026-03-10"}. Any item of an array matches. */
  fields?: Record<string, string>;
  /** How many to return: 50 by default, 500 at most. */
  pageSize?: number;
  /** The `next_page_token` of the page before. */
  pageToken?: string;
}

/** The response of SearchCallRecords. */
export interface SearchCallRecordsResponse {
  /** The records, newest first. */
  records?: CallRecord[];
  /** Empty on the last page. */
  nextPageToken?: string;
  /** Many records are still being indexed, as after an upgrade, so some may be missing. */
  incomplete?: boolean;
  /** With embeddings, the last page ends with up to 10 more records that lack the query's words but are close to it in meaning, closest first. This is how many. */
  relatedCount?: number;
}

/** How delicate a moment is. */
export type Sensitivity =
  | "SENSITIVITY_UNSPECIFIED"
  | "SENSITIVITY_LOW"
  | "SENSITIVITY_NORMAL"
  | "SENSITIVITY_HIGH";

/** The request of SetLegalHold. */
export interface SetLegalHoldRequest {
  /** Required. The person. */
  caller?: Caller;
  /** Lifts the hold instead of placing it. */
  lift?: boolean;
  /** Applies to everyone who shares the number or address. */
  allMatches?: boolean;
}

/** The response of SetLegalHold. */
export interface SetLegalHoldResponse {
  /** The profiles that it applied to. */
  profileIds?: string[];
}

/** Something in a message that the platform may want to act on. */
export interface Signal {
  /** What it is. */
  kind?: SignalKind;
  /** The tool's name, or the fact's label or kind. Empty for the other kinds. */
  subject?: string;
  /** The message's position in the call, from 0. */
  messageIndex?: number;
  /** The message's id, if it has one. */
  messageId?: string;
}

/** The kinds of signal. */
export type SignalKind =
  | "SIGNAL_KIND_UNSPECIFIED"
  | "SIGNAL_KIND_WANTS_HUMAN"
  | "SIGNAL_KIND_FRUSTRATED"
  | "SIGNAL_KIND_REFUSES_MEMORY"
  | "SIGNAL_KIND_FACT_ASKED_AGAIN"
  | "SIGNAL_KIND_TOOL_REPEATED"
  | "SIGNAL_KIND_TOO_MANY_STEPS"
  | "SIGNAL_KIND_NEEDS_CONFIRMATION"
  | "SIGNAL_KIND_TOOL_FAILED"
  | "SIGNAL_KIND_REQUESTS_ERASURE";

/** The request of StartCall. */
export interface StartCallRequest {
  /** The platform's id for the call, of 256 bytes at most. One is made up if it is empty. */
  callId?: string;
  /** The agent whose settings apply. By default, "default". */
  agent?: string;
  /** The language and region, as "fr-FR". By default, the agent's. */
  locale?: string;
  /** The zone that "tomorrow" is read in, as "Europe/Paris" or "+01:00". By default, the agent's. */
  timeZone?: string;
  /** The system prompt, which every prompt repeats byte for byte. By default, the agent's. */
  instructions?: string;
  /** The tools that the model may call. */
  tools?: Tool[];
  /** Texts that stay in every prompt. */
  pins?: Pin[];
  /** Who is on the line, as far as the platform knows. */
  caller?: Caller;
  /** Whether the platform vouches for the caller. By default it does if it gives a customer id on an inbound call. */
  callerVerified?: boolean;
  /** Who placed the call. By default, the caller. */
  direction?: Direction;
  /** The call that this one continues, after a transfer or a redial. */
  previousCallId?: string;
  /** The client's own keys and values, for the call's record: 64 pairs and 8 KiB at most. */
  metadata?: Record<string, string>;
  /** The time that spoken dates are read against, for a call that is played again. By default, now. It has no bearing on retention or erasure. */
  referenceTime?: string;
  /** The fields to fill, as a JSON Schema object of 64 KiB at most. By default, the agent's. */
  fieldsSchemaJson?: string;
}

/** The response of StartCall. */
export interface StartCallResponse {
  /** The call's id. */
  callId?: string;
  /** What is known of the caller. */
  recognition?: Recognition;
  /** What to tell the caller about being remembered, in the call's language. Empty if the agent remembers nobody. */
  notice?: string;
  /** The version of that notice. */
  noticeVersion?: string;
  /** What the operator should know, such as a language without rules. */
  warnings?: Warning[];
  /** Whether the call is in the store. If not it is served all the same, and written later. */
  durable?: boolean;
  /** If the agent has `memory_tools`: the tools to offer the model beside your own, and to run with RunMemoryTool. */
  memoryTools?: Tool[];
}

/** What happened in a call. */
export interface Summary {
  /** Why the caller calls. */
  reason?: string;
  /** What was learned, oldest first. */
  information?: string[];
  /** What was done. */
  actions?: string[];
  /** What was settled. */
  decisions?: string[];
  /** What was promised. */
  commitments?: string[];
  /** What was asked and not answered. */
  openQuestions?: string[];
  /** Where the call stands. */
  status?: string;
}

/** A prompt's size, in tokens of OpenAI's o200k_base vocabulary. */
export interface TokenCounts {
  /** The whole prompt: the sum of the nine counts that follow. */
  total?: number;
  /** The tools' names, descriptions and schemas. */
  tools?: number;
  /** The instructions, the pins, and the request's own framing. */
  instructions?: number;
  /** What earlier calls left. */
  profile?: number;
  /** The summary, and the notices that outlived their turns. */
  summary?: number;
  /** Earlier turns. */
  history?: number;
  /** The facts and the actions. */
  memory?: number;
  /** Recalled turns. */
  recalled?: number;
  /** This turn's retrieved text. */
  retrieved?: number;
  /** The latest caller message and its tool loop. */
  turn?: number;
  /** What is left free for the reply. */
  reply?: number;
  /** The whole window. */
  window?: number;
  /** What the prompt would cost with every message of the call in it. */
  unmanaged?: number;
}

/** A function that the model may call. */
export interface Tool {
  /** Its name. */
  name?: string;
  /** What it does, for the model. */
  description?: string;
  /** The JSON Schema of its arguments, as JSON text. */
  parametersJson?: string;
}

/** The model's request to run a tool. */
export interface ToolCall {
  /** The id that its result will name. It may be used again later in the call. */
  id?: string;
  /** The tool's name. */
  name?: string;
  /** The arguments, as JSON text. */
  argumentsJson?: string;
}

/** A list of tools, which may be empty without being absent. */
export interface ToolList {
  /** The tools. */
  tools?: Tool[];
}

/** The request of UpdateCall. What is absent stays as it is. */
export interface UpdateCallRequest {
  /** Required. The call's id. */
  callId?: string;
  /** More of the caller's identity. */
  caller?: Caller;
  /** Whether the platform vouches for the caller. By default it does if it gives a customer id on an inbound call. */
  callerVerified?: boolean;
  /** What the caller was told, and what they answered. */
  consent?: Consent;
  /** Pins to set or remove. */
  pins?: Pin[];
  /** Facts to set, by `kind` and `label`; an empty `value` removes those of that kind and label, heard ones included. Their source becomes the host. */
  facts?: Fact[];
  /** Facts to remove, by `kind` and `value` as GetCall gives them. With `facts`, this replaces one value by another. */
  removeFacts?: Fact[];
  /** Fields to set, as a JSON merge patch: null clears a field or a group of fields, and an array is replaced whole. */
  fieldsJson?: string;
  /** While this is true, every digit that is said or typed is masked. */
  payment?: boolean;
  /** New instructions. */
  instructions?: string;
  /** New tools. */
  tools?: ToolList;
  /** Keys and values to add to the call's record. An empty value removes its key. */
  metadata?: Record<string, string>;
}

/** The response of UpdateCall. */
export interface UpdateCallResponse {
  /** Whether the change and all before it are in the store. */
  durable?: boolean;
  /** What is now known of the caller. */
  recognition?: Recognition;
}

/** The request of UpdateConsent. */
export interface UpdateConsentRequest {
  /** Required. The person. */
  caller?: Caller;
  /** Required. What they asked for. */
  action?: ConsentAction;
  /** For a grant, the version of the notice that they agreed to. */
  noticeVersion?: string;
  /** Applies to everyone who shares the number or address. */
  allMatches?: boolean;
  /** Your own reference for the request, such as a ticket number. It goes on the receipt and stays in the ledger for good, so it must not name the person. */
  reference?: string;
}

/** The response of UpdateConsent. */
export interface UpdateConsentResponse {
  /** The profiles that it applied to. */
  profileIds?: string[];
  /** For a refusal, the receipt of the erasure. */
  erasure?: EraseCallerResponse;
}

/** The request of UpdateFollowUp. */
export interface UpdateFollowUpRequest {
  /** Required. The follow-up. */
  followUpId?: string;
  /** True closes it, and false opens it again. */
  closed?: boolean;
}

/** The response of UpdateFollowUp. */
export interface UpdateFollowUpResponse {
  /** The follow-up as stored. */
  followUp?: FollowUp;
}

/** The request of UpdateProfile. */
export interface UpdateProfileRequest {
  /** Required. Found by `profile_id`, else by `customer_id`. A stale `etag` gets ABORTED. */
  profile?: Profile;
  /** The fields to replace, among customer_id, name, phones, emails, locale, facts and attributes. Without a mask, the fields that are not empty. Replacing `facts` also drops those that were heard, unless `merge` is set. */
  updateMask?: string;
  /** Creates the profile if the customer id has none. */
  allowMissing?: boolean;
  /** The agent whose kinds of fact may be written, and whose retention a new profile takes. "default" if empty. */
  agent?: string;
  /** Merges the lists instead of replacing them, so that what calls taught stays. Numbers and addresses then replace only those that were written here, facts only the HOST facts of the same kind and label, and attributes only those of the same key. An attribute with an empty value is removed. */
  merge?: boolean;
  /** The new values of the proposed changes to reject. */
  rejectedChanges?: string[];
}

/** The response of UpdateProfile. */
export interface UpdateProfileResponse {
  /** The profile as stored. */
  profile?: Profile;
  /** Whether it is new. */
  created?: boolean;
}

/** What a model consumed, in its own tokens, with the same meaning for every provider. */
export interface Usage {
  /** The whole input, cache reads and writes included. */
  inputTokens?: number;
  /** The part of the input that was read from the provider's cache. */
  cachedTokens?: number;
  /** The part of the input that was written to it. */
  cacheWriteTokens?: number;
  /** The whole output, reasoning included. */
  outputTokens?: number;
  /** The part of the output that was reasoning. */
  reasoningTokens?: number;
}

/** Something that the operator should know. */
export interface Warning {
  /** What it is. */
  kind?: WarningKind;
  /** The same, as a sentence. */
  message?: string;
}

/** The kinds of warning. */
export type WarningKind =
  | "WARNING_KIND_UNSPECIFIED"
  | "WARNING_KIND_UNSUPPORTED_LOCALE"
  | "WARNING_KIND_WINDOW_TOO_SMALL"
  | "WARNING_KIND_RESUMED"
  | "WARNING_KIND_ERASED"
  | "WARNING_KIND_UNREADABLE_PHONE"
  | "WARNING_KIND_BLIND";

/** Calls the host; see `host/isolate/wasm/script_calls.rs` and `quickjs.rs`. */
declare function host(call: "compile", path: string, request: string): any;
declare function host(call: "isProxy", value: unknown): string;
declare function host(call: string, a?: string, b?: string): string;
export = host;

/** Calls the host; see `host/isolate/wasm/script_calls.rs`. */
declare function host(call: string, a?: string, b?: string): string;
export = host;

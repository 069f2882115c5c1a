// The names that Node's modules have, for those that are all or mostly lacking. Compiled code copies a
// module's names as it imports that, so each must be listed to be noticed when it is used.

/** @type {Record<string, string>} */
const MEMBERS = {
  async_hooks: `AsyncLocalStorage createHook executionAsyncId triggerAsyncId executionAsyncResource
    asyncWrapProviders AsyncResource`,
  child_process: `ChildProcess exec execFile execFileSync execSync fork spawn spawnSync`,
  cluster: `isWorker isMaster isPrimary Worker workers settings SCHED_NONE SCHED_RR schedulingPolicy
    setupPrimary setupMaster fork disconnect`,
  dgram: `createSocket Socket`,
  diagnostics_channel: `channel hasSubscribers subscribe tracingChannel unsubscribe Channel`,
  dns: `lookup lookupService Resolver getDefaultResultOrder setDefaultResultOrder setServers
    getServers resolve resolve4 resolve6 resolveAny resolveCaa resolveCname resolveMx resolveNaptr resolveNs
    resolvePtr resolveSoa resolveSrv resolveTxt reverse promises`,
  "dns/promises": `lookup lookupService Resolver getDefaultResultOrder setDefaultResultOrder setServers
    getServers resolve resolve4 resolve6 resolveAny resolveCaa resolveCname resolveMx resolveNaptr resolveNs
    resolvePtr resolveSoa resolveSrv resolveTxt reverse`,
  domain: `Domain createDomain create active`,
  http: `METHODS STATUS_CODES Agent ClientRequest IncomingMessage OutgoingMessage Server
    ServerResponse createServer validateHeaderName validateHeaderValue get request setMaxIdleHTTPParsers
    maxHeaderSize globalAgent`,
  http2: `connect constants createServer createSecureServer getDefaultSettings getPackedSettings
    getUnpackedSettings performServerHandshake sensitiveHeaders Http2ServerRequest Http2ServerResponse`,
  https: `Agent globalAgent Server createServer get request`,
  net: `BlockList SocketAddress connect createConnection createServer isIP isIPv4 isIPv6 Server
    Socket Stream getDefaultAutoSelectFamily setDefaultAutoSelectFamily getDefaultAutoSelectFamilyAttemptTimeout
    setDefaultAutoSelectFamilyAttemptTimeout`,
  perf_hooks: `Performance PerformanceEntry PerformanceMark PerformanceMeasure PerformanceObserver
    PerformanceObserverEntryList PerformanceResourceTiming monitorEventLoopDelay createHistogram performance
    constants`,
  readline: `Interface clearLine clearScreenDown createInterface cursorTo emitKeypressEvents moveCursor
    promises`,
  "readline/promises": `Interface Readline createInterface`,
  "stream/consumers": `arrayBuffer blob buffer text json`,
  tls: `CLIENT_RENEG_LIMIT CLIENT_RENEG_WINDOW DEFAULT_CIPHERS DEFAULT_ECDH_CURVE
    DEFAULT_MIN_VERSION DEFAULT_MAX_VERSION getCiphers rootCertificates convertALPNProtocols checkServerIdentity
    createSecureContext SecureContext TLSSocket Server createServer connect createSecurePair`,
  tty: `isatty ReadStream WriteStream`,
  v8: `cachedDataVersionTag getHeapSnapshot getHeapStatistics getHeapSpaceStatistics
    getHeapCodeStatistics setFlagsFromString Serializer Deserializer DefaultSerializer DefaultDeserializer
    deserialize takeCoverage stopCoverage serialize writeHeapSnapshot promiseHooks queryObjects startupSnapshot
    setHeapSnapshotNearHeapLimit GCProfiler`,
  vm: `Script createContext createScript runInContext runInNewContext runInThisContext isContext
    compileFunction measureMemory constants`,
  worker_threads: `isMainThread MessagePort MessageChannel markAsUntransferable moveMessagePortToContext
    receiveMessageOnPort resourceLimits postMessageToThread threadId SHARE_ENV Worker parentPort workerData
    BroadcastChannel setEnvironmentData getEnvironmentData`,
  zlib: `crc32 Deflate Inflate Gzip Gunzip DeflateRaw InflateRaw Unzip BrotliCompress
    BrotliDecompress deflate deflateSync gzip gzipSync deflateRaw deflateRawSync unzip unzipSync inflate inflateSync
    gunzip gunzipSync inflateRaw inflateRawSync brotliCompress brotliCompressSync brotliDecompress
    brotliDecompressSync createDeflate createInflate createDeflateRaw createInflateRaw createGzip createGunzip
    createUnzip createBrotliCompress createBrotliDecompress constants codes`,
};

module.exports = { MEMBERS };

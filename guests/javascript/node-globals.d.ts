// The globals of Node's that `globals.js` defines, and that the runner's own files use.
declare var process: any;
declare var Buffer: any;

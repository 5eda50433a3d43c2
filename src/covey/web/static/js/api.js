// The HTTP client. A task responds with a stream of messages in the format of web/protocol.py.

const ARRAY_TYPES = { f4: Float32Array, i4: Int32Array, i1: Int8Array, u1: Uint8Array };
const HEADER_BYTES = 8;

export const BASE_URL = new URL("../../", import.meta.url); // ends with the access token

/**
 * Run a task on the server and return its messages merged into one object. `signal` cancels the task.
 * @template {keyof Tasks} Name
 * @param {Name} taskName
 * @param {Tasks[Name]["request"]} request
 * @param {Partial<TaskOptions> & {onMessage?: (message: Partial<Tasks[Name]["response"]>) => void}} options
 * @returns {Promise<Tasks[Name]["response"]>}
 */
export async function runTask(taskName, request, { signal, onMessage, onProgress } = {}) {
  const response = await sendPost(`tasks/${taskName}`, JSON.stringify(request), signal);
  if (!response.ok || !response.body) throw new Error(await response.text());
  const merged = {};
  for await (const message of readMessages(response.body.getReader())) {
    signal?.throwIfAborted();
    if (message.error) throw new Error(message.error);
    if (message.progress) {
      onProgress?.(message.progress);
    } else {
      Object.assign(merged, message);
      onMessage?.(message);
    }
  }
  signal?.throwIfAborted();
  return merged;
}

/**
 * Upload a file and return the key that identifies it in task requests.
 * @param {Blob} file @param {string} name @param {AbortSignal} signal @returns {Promise<string>}
 */
export async function uploadFile(file, name, signal) {
  /** @param {Record<string, string>} query @param {Blob} [body] */
  async function sendUpload(query, body) {
    const response = await sendPost(`upload?${new URLSearchParams(query)}`, body, signal);
    const { error, key } = await response.json().catch(throwConnectionError);
    if (error) throw new Error(error);
    return key;
  }

  await sendUpload({ size: String(file.size) }); // rejects an oversized file before it is transferred
  return sendUpload({ name }, file);
}

/** @param {string} path @param {BodyInit} [body] @param {AbortSignal} [signal] */
function sendPost(path, body, signal) {
  return fetch(new URL(path, BASE_URL), { method: "POST", body, signal }).catch(throwConnectionError);
}

/** @param {Error} [cause] @returns {never} */
function throwConnectionError(cause) {
  if (cause?.name === "AbortError") throw cause;
  throw new Error("Cannot connect to the workbench server. Restart it with `covey serve`.");
}

/** @param {ReadableStreamDefaultReader<Uint8Array>} reader */
async function* readMessages(reader) {
  /** @type {Uint8Array} */
  let unread = new Uint8Array(0);

  /** Return the next bytes in a new buffer, or null at the end of the stream. @param {number} byteCount */
  async function readBytes(byteCount) {
    const bytes = new Uint8Array(byteCount);
    let offset = 0;
    while (offset < byteCount) {
      if (!unread.length) {
        const { done, value } = await reader.read().catch(throwConnectionError);
        if (done) return null;
        unread = value;
      }
      const chunk = unread.subarray(0, byteCount - offset);
      bytes.set(chunk, offset);
      offset += chunk.length;
      unread = unread.subarray(chunk.length);
    }
    return bytes.buffer;
  }

  while (true) {
    const header = await readBytes(HEADER_BYTES);
    if (!header) return;
    const [jsonLength, binaryLength] = new Uint32Array(header);
    const json = (await readBytes(jsonLength)) ?? throwConnectionError();
    const binary = (await readBytes(binaryLength)) ?? throwConnectionError();
    yield JSON.parse(new TextDecoder().decode(json), (_key, value) => {
      if (!Array.isArray(value?.$array)) return value;
      /** @type {[keyof typeof ARRAY_TYPES, number, number]} */
      const [dtype, byteOffset, length] = value.$array;
      return new ARRAY_TYPES[dtype](binary, byteOffset, length);
    });
  }
}

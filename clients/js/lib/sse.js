/** @typedef {{ event: string, data?: string, id?: string, comment?: string }} Frame */

/** Cuts the bytes of a stream of Server-Sent Events into frames. A frame that is cut off is never given out. */
export class FrameReader {
  #decoder = new TextDecoder();
  #unfinishedLine = "";
  /** @type {Frame} */
  #frame = { event: "" };

  /**
   * @param {Uint8Array} bytes
   * @returns {Frame[]} The frames that these bytes complete. A comment is a frame of its own.
   */
  read(bytes) {
    const lines = this.#decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = this.#unfinishedLine + lines[0];
    this.#unfinishedLine = lines.pop() ?? "";
    const frames = [];
    for (const line of lines) {
      if (line === "") {
        frames.push(this.#frame);
        this.#frame = { event: "" };
      } else if (line.startsWith("data:")) this.#frame.data = valueAfter("data:", line);
      else if (line.startsWith("id:")) this.#frame.id = valueAfter("id:", line);
      else if (line.startsWith("event:")) this.#frame.event = valueAfter("event:", line);
      else if (line.startsWith(":")) frames.push({ event: "", comment: valueAfter(":", line) });
    }
    return frames;
  }
}

/**
 * @param {string} start
 * @param {string} line
 */
const valueAfter = (start, line) => line.slice(start.length + Number(line[start.length] === " "));

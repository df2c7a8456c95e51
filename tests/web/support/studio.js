// Studio, as its user sees it.

import { newPage } from "./browser.js";
import { becomes } from "./wait.js";

export class Studio {
  constructor(page) {
    this.page = page;
    this.rows = page.locator("#event-list > li");
  }

  static async open(test, url, options) {
    const page = await newPage(test, options);
    await page.goto(url);
    return new Studio(page);
  }

  /** Live, with the Events panel open. */
  static async watch(test, url, options) {
    const studio = await Studio.open(test, url, options);
    await studio.isLive();
    await studio.page.click("#bell");
    return studio;
  }

  /** Waits until the visible matches of `selector` have these texts, or the one has this text. */
  shows(selector, expected) {
    const texts = () => this.page.locator(selector).filter({ visible: true }).allTextContents();
    return becomes(Array.isArray(expected) ? texts : async () => (await texts()).join("\n"), expected);
  }

  isLive() {
    return this.shows("#feed-state", "Live");
  }

  /** The bell's exact count, which is its accessible name. */
  bellSays(expected) {
    return becomes(() => this.page.getAttribute("#bell", "aria-label"), expected);
  }

  listsSeqs(seqs) {
    return this.shows(
      "#event-list .seq",
      seqs.map((seq) => `#${seq}`),
    );
  }

  press(name) {
    return this.page.getByRole("button", { name, exact: true }).click();
  }

  async signIn(key) {
    await this.page.getByLabel("API key or token").fill(key);
    await this.press("Sign in");
  }
}

/** The seqs of a full list, newest first. */
export const hundredDownFrom = (head) => Array.from({ length: 100 }, (_, index) => head - index);

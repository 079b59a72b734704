import { Mask } from "../secrets/mask.ts";

/** A mask that also knows the secrets that a mutator has put into the object so far, such as a generated password. */
export class RequestMask extends Mask {
  #secrets = (): unknown[] => [];

  follow(secrets: () => unknown[]): void {
    this.#secrets = secrets;
    this.learn(secrets());
  }

  override text(original: string): string {
    this.learn(this.#secrets());
    return super.text(original);
  }

  override fields(fields: object): object {
    this.learn(this.#secrets());
    return super.fields(fields);
  }
}

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useAnswer } from "./answers.ts";
import { ObjectName, Pending } from "./parts.tsx";
import { hrefOf } from "./routes.ts";
import { useShortcuts } from "./shortcuts.ts";

const TYPING_MS = 150;

export function Search(): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const [isFocused, setFocused] = useState(false);
  const isOpen = isFocused && text.trim() !== "";
  const asked = useAnswer("search", isOpen ? { text } : undefined, { afterMs: TYPING_MS });
  const results = asked.data ?? [];
  useShortcuts({ "/": () => input.current?.focus() });
  useEffect(() => document.getElementById(`result-${active}`)?.scrollIntoView({ block: "nearest" }), [active]);

  function leave(id?: string): void {
    if (id) location.hash = hrefOf({ page: "object", id });
    setText("");
    input.current?.blur();
  }

  function onKeyDown(event: KeyboardEvent): void {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && results.length > 0) setActive((active + step + results.length) % results.length);
    else if (event.key === "Enter" && results[active]) leave(results[active].objectId);
    else if (event.key === "Escape") leave();
    else return;
    event.preventDefault();
  }

  return (
    <div class="search" role="search">
      <input
        ref={input}
        type="text"
        role="combobox"
        aria-label="Find an object"
        aria-expanded={isOpen}
        aria-controls="results"
        aria-activedescendant={results[active] && `result-${active}`}
        placeholder="Find an object by kind, namespace or name"
        autocomplete="off"
        spellcheck={false}
        value={text}
        onInput={(event) => (setText(event.currentTarget.value), setActive(0))}
        onKeyDown={onKeyDown}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
      />
      <kbd>/</kbd>
      {isOpen && (
        <div class="results card" onMouseDown={(event) => event.preventDefault()}>
          {!asked.data && <Pending asked={asked} />}
          {asked.data?.length === 0 && <p class="empty">No object matches. Only watched kinds are recorded.</p>}
          <ul id="results" role="listbox" aria-label="Objects">
            {results.map(({ objectId, kind, key }, at) => (
              <li
                id={`result-${at}`}
                role="option"
                class="clipped"
                aria-selected={at === active}
                onClick={() => leave(objectId)}
              >
                <ObjectName kind={kind} of={key} />
              </li>
            ))}
          </ul>
        </div>
      )}
    </div>
  );
}

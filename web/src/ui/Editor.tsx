import { Diagnostic_Severity, type Diagnostic } from "@belay-run/sdk";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { unifiedMergeView } from "@codemirror/merge";
import { EditorState, type Text } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useComputedColorScheme } from "@mantine/core";
import { basicSetup } from "codemirror";
import { useEffect, useEffectEvent, useRef } from "react";
import { nonce } from "./nonce";

interface Props {
  label: string;
  /** Read once: key the editor by its file. */
  text: string;
  /** Without it, the text is read-only. */
  onChange?: (text: string) => void;
  diagnostics?: Diagnostic[];
  /** An earlier text, to show the differences from. */
  original?: string;
  /** The line to open at. */
  line?: number;
}

const look = [
  EditorView.cspNonce.of(nonce),
  EditorView.lineWrapping,
  EditorView.theme({
    "&": { maxHeight: "60vh", fontSize: "13px" },
    "&.cm-editor .cm-activeLine, &.cm-editor .cm-activeLineGutter": { background: "#8882" },
    "& .cm-gutters": { background: "var(--panel)", color: "var(--idle)", border: "none" },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--busy)" },
      { tag: tags.string, color: "var(--good)" },
      { tag: [tags.typeName, tags.labelName], color: "var(--warn)" },
      { tag: tags.comment, color: "var(--idle)", fontStyle: "italic" },
    ]),
  ),
];

const roomToWrite = EditorView.theme({ ".cm-content, .cm-gutter": { minHeight: "45vh" } });

// Left to itself, Chrome types over a selection with inline styles, which the policy forbids.
const typeOver = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

const lineAt = (doc: Text, line = 1) => doc.line(Math.min(Math.max(line, 1), doc.lines));

function marks(doc: Text, diagnostics: Diagnostic[]) {
  return diagnostics.map(({ place, severity, message }) => {
    const { from, to } = lineAt(doc, place?.line);
    const level = severity === Diagnostic_Severity.ERROR ? ("error" as const) : ("warning" as const);
    return { from: Math.min(from + (place?.column || 1) - 1, to), to, severity: level, message };
  });
}

export function Editor({ label, text, onChange, diagnostics, original, line }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const dark = useComputedColorScheme("light", { getInitialValueInEffect: false }) === "dark";
  const changed = useEffectEvent((doc: Text) => onChange?.(doc.toString()));
  const open = useEffectEvent((darkTheme: boolean) => {
    const state = EditorState.create({
      doc: text,
      extensions: [
        basicSetup,
        yaml(),
        look,
        EditorView.darkTheme.of(darkTheme),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of((update) => update.docChanged && changed(update.state.doc)),
        onChange ? [lintGutter(), roomToWrite, typeOver] : EditorState.readOnly.of(true),
        original === undefined ? [] : unifiedMergeView({ original, mergeControls: false, syntaxHighlightDeletions: false }),
      ],
    });
    const editor = new EditorView({ state, parent: parent.current ?? undefined });
    if (line) {
      const { from } = lineAt(state.doc, line);
      editor.dispatch({ selection: { anchor: from }, effects: EditorView.scrollIntoView(from, { y: "center" }) });
    }
    return editor;
  });
  useEffect(() => {
    const editor = (view.current = open(dark));
    return () => editor.destroy();
  }, [dark]);
  useEffect(() => {
    const editor = view.current;
    if (editor && diagnostics) editor.dispatch(setDiagnostics(editor.state, marks(editor.state.doc, diagnostics)));
  }, [diagnostics, dark]);
  return <div className="frame" ref={parent} />;
}

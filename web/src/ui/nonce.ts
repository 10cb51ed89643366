/** What a style element must carry to pass the content security policy. */
export const nonce = document.querySelector<HTMLMetaElement>("meta[property=csp-nonce]")?.nonce ?? "";

// The dialogs' scroll lock looks for it under this name.
Object.assign(globalThis, { __webpack_nonce__: nonce });

/** Something that the plugin's author can mend. It is printed as one sentence, with no stack. */
export class BuildError extends Error {}

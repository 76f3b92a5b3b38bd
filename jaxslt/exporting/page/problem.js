/** Something that the person should be told. `message` names one of the messages in index.html. */
export class Problem extends Error {}

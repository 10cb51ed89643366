// Package schema declares the tables. A column exists to be searched or
// locked on; the rest of a row is one JSON document, named `detail` if it is
// plain and `sealed` if it is encrypted.
//
// There are no foreign keys, so nothing can vanish by cascade. A change here
// needs a new file in ent/migrations for each dialect; the store's tests print
// the statements that are missing.
package schema

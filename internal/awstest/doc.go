// Package awstest holds the acceptance test that runs in whichever AWS account the environment names,
// and its sweeper. They are what make testacc and make sweep run; with neither, the package does nothing.
package awstest

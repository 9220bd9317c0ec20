package tfkit

import "regexp"

// EC2ID is the rule for the id of an EC2 object, such as EC2ID("sg", "a security group").
func EC2ID(prefix, what string) Rule {
	return Rule{"the id of " + what, func(text string) []string {
		if match := ec2ID.FindStringSubmatch(text); match == nil || match[1] != prefix {
			return []string{"write it as " + prefix + "-0123456789abcdef0"}
		}
		return nil
	}}
}

var ec2ID = regexp.MustCompile(`^([a-z]+)-(?:[0-9a-f]{8}|[0-9a-f]{17})$`)

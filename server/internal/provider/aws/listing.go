package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// selector is what every Describe call of EC2 takes.
type selector struct {
	ids     []string
	filters []types.Filter
	page    *string
}

func withID(id string) selector { return selector{ids: []string{id}} }

func where(name string, values ...string) selector { return selector{}.and(name, values...) }

func (s selector) and(name string, values ...string) selector {
	s.filters = append(s.filters, types.Filter{Name: &name, Values: values})
	return s
}

// lister fetches one page, and returns the next one's token.
type lister[T any] func(context.Context, *ec2.Client, selector) ([]T, *string, error)

// listAll fetches every page. An empty page is not the end, and an error is
// never an empty list, except AWS's word that a selected ID does not exist.
func listAll[T any](ctx context.Context, client *ec2.Client, list lister[T], s selector) ([]T, error) {
	var all []T
	for {
		items, next, err := list(ctx, client, s)
		if len(s.ids) > 0 && isMissing(err) {
			return nil, nil
		}
		if err != nil {
			return nil, classifyHarmless(err)
		}
		all = append(all, items...)
		if aws.ToString(next) == "" {
			return all, nil
		}
		s.page = next
	}
}

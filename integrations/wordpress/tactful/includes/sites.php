<?php
/** On a network, each site has its own options, cron and numbers for comments. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

/** Does some work on this site, or on every site of the network. */
function on_sites( bool $all, callable $work ): void {
	if ( ! $all || ! is_multisite() ) {
		$work();
		return;
	}
	foreach ( get_sites( array( 'fields' => 'ids', 'number' => 0 ) ) as $site ) {
		switch_to_blog( $site );
		$work();
		restore_current_blog();
	}
}

/** Returns the id by which Tactful knows a comment. Several sites may share a community. */
function id_in_tactful( int $id ): string {
	$site = get_current_blog_id();
	return $site > 1 ? "$site:$id" : (string) $id;
}

/** Returns the number in such an id, which may be that of another site's comment. */
function number_in( ?string $id ): int {
	return (int) preg_replace( '/^\d+:/', '', $id ?? '' );
}
